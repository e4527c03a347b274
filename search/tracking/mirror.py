"""The study's trials as child runs.

The study is the record, and these runs follow it from a thread of their own. So no trial waits for MLflow,
and whatever it missed while it was away, or while the search was stopped, is made up for.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from mlflow.entities import Metric

from search.space.parameters import Values
from search.tracking.runs import SearchRun, as_params, as_tags
from search.training.records import RUNGS
from search.trials.outcomes import Listener, Outcome
from search.trials.stored import StoredSearch

STATUS = {
    "running": "RUNNING",
    "interrupted": "KILLED",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "failed": "FAILED",
}
PERIOD_SECONDS = 3
FAREWELL_SECONDS = 4
"""How long a search that is being stopped waits for MLflow."""


@dataclass(frozen=True)
class _Child:
    """What MLflow has of a trial."""

    id: str
    state: str | None
    step: int


class Mirror(Listener):
    def __init__(self, parent: SearchRun, search: StoredSearch) -> None:
        self._parent, self._client = parent, parent.client
        self._plan, self._metric = search.plan, search.space.metric
        self._outcomes = {outcome.number: outcome for outcome in search.study.outcomes() if outcome.values}
        self._children: dict[int, _Child | None] | None = None
        """None for a run that the user has deleted. The whole is None when MLflow must be asked."""
        self._writing = threading.Lock()

    def recorded(self, outcome: Outcome) -> None:
        self._outcomes[outcome.number] = outcome

    @contextmanager
    def following(self) -> Iterator[None]:
        """On leaving, the runs of the search and of its trials are closed, as far as MLflow answers."""
        leaving = threading.Event()
        threading.Thread(target=self._follow, args=[leaving], daemon=True).start()
        try:
            yield
        except BaseException as error:
            leaving.set()
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            farewell = threading.Thread(target=self._close_quietly, args=[status], daemon=True)
            farewell.start()
            farewell.join(FAREWELL_SECONDS)
            raise
        leaving.set()
        self._close("FINISHED")

    def _follow(self, leaving: threading.Event) -> None:
        while not leaving.wait(PERIOD_SECONDS):
            with self._writing, suppress(Exception):  # the next round tries again, and the last one reports
                if not leaving.is_set():
                    self._catch_up(unfinished="running")

    def _close(self, status: str) -> None:
        with self._writing:
            self._catch_up(unfinished="interrupted")
            self._client.set_terminated(self._parent.id, status)

    def _close_quietly(self, status: str) -> None:
        with suppress(Exception):
            self._close(status)

    def _catch_up(self, unfinished: str) -> None:
        # After a failure nobody knows which request arrived, so the children are read again.
        children, self._children = self._read() if self._children is None else self._children, None
        for number, outcome in list(self._outcomes.items()):
            child = children[number] if number in children else self._create(outcome)
            state = unfinished if outcome.state == "running" else outcome.state
            children[number] = child and self._update(child, outcome, state)
        self._children = children

    def _read(self) -> dict[int, _Child | None]:
        children = {}
        for run in self._parent.find(f"tags.`mlflow.parentRunId` = '{self._parent.id}'"):
            tags = run.data.tags
            number = int(tags.get("trial") or run.info.run_name.lstrip("#").partition(" ")[0])
            steps = [point.step for point in self._client.get_metric_history(run.info.run_id, "train_loss")]
            state = tags.get("state") if STATUS.get(tags.get("state", "")) == run.info.status else None
            child = _Child(run.info.run_id, state, max(steps, default=0))
            children[number] = child if run.info.lifecycle_stage == "active" else None
        return children

    def _create(self, outcome: Outcome) -> _Child:
        tags = self._parent.tags | {"mlflow.parentRunId": self._parent.id, "trial": str(outcome.number)}
        run = self._client.create_run(self._parent.experiment_id, int(1000 * outcome.started), tags)
        return _Child(run.info.run_id, None, 0)

    def _update(self, child: _Child, outcome: Outcome, state: str) -> _Child:
        if metrics := list(self._curve(outcome, after=child.step)):
            self._client.log_batch(child.id, metrics)
            child = replace(child, step=outcome.curve[-1].step)
        if child.state == state:
            return child
        values = self._plan.complete(outcome.values)
        params = values | ({"frozen": outcome.frozen_key} if outcome.frozen_key else {})
        tags = {"state": state} | ({"reason": outcome.reason} if outcome.reason else {})
        verdict = state if outcome.score is None else f"{outcome.score:.3f}"
        self._client.update_run(child.id, "RUNNING", _name(outcome.number, verdict, values))
        self._client.log_batch(child.id, self._totals(outcome), as_params(params), as_tags(tags))
        if state != "running":
            self._client.set_terminated(child.id, STATUS[state], int(1000 * outcome.ended) or None)
        return replace(child, state=state)

    def _curve(self, outcome: Outcome, after: int) -> Iterator[Metric]:
        for point in (point for point in outcome.curve if point.step > after):
            moment = int(1000 * (outcome.started + point.seconds))
            yield Metric("held_out_auc", point.auc, moment, point.step)
            if point.fold_score is not None:
                yield Metric(f"fold_{self._metric}", point.fold_score, moment, point.step // RUNGS)
                yield Metric("fold_epochs", point.epochs, moment, point.step // RUNGS)
            yield Metric("train_loss", point.loss, moment, point.step)

    def _totals(self, outcome: Outcome) -> list[Metric]:
        if outcome.score is None or outcome.size is None:
            return []
        size = outcome.size
        totals = {f"cv_{self._metric}": outcome.score, "parameters": size.parameters, "flops": size.flops}
        return [Metric(name, value, int(1000 * outcome.ended), 0) for name, value in totals.items()]


def _name(number: int, verdict: str, values: Values) -> str:
    """The UI marks pruned and failed runs alike, and cuts long names, so the verdict comes early."""
    return f"#{number} {verdict} {values.get('backbone', str(values['model']).rpartition(':')[2])}"
