"""Deciding when trials start and end. It runs nothing itself, so it can be tested on invented curves."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from search.training.clock import Allowance
from search.training.records import Abandoned, Checkpoint, Completed, Report, Trial
from search.trials.plan import GRACE, TRACING_SECONDS, Plan
from search.trials.pruner import PROTECTED
from search.trials.study import Outcome, State, Study
from search.workspace import SearchFolder

HOPELESS_FAILURES = 3
HOPELESS_TRIALS = 50


class Listener:
    """Told of each trial's course."""

    def started(self, trial: Trial) -> None: ...

    def reported(self, number: int, report: Report) -> None: ...

    def ended(self, outcome: Outcome, best: Outcome | None) -> None: ...


class Conductor:
    def __init__(
        self, study: Study, plan: Plan, folder: SearchFolder, started: float, listeners: Sequence[Listener]
    ) -> None:
        self._study, self._plan, self._folder, self._listeners = study, plan, folder, listeners
        self._allowance = Allowance()
        self._cut_off = math.inf
        if plan.seconds is not None:
            self._allowance = Allowance(plan.trial_seconds, started + plan.seconds - plan.finish_seconds)
            self._cut_off = self._allowance.deadline + GRACE * plan.seconds
        self._running: set[int] = set()
        self._ended: list[Outcome] = []
        self._any_progress = False

    def next_trial(self) -> Trial | None:
        """None when no more will start."""
        count = len(self._running) + len(self._ended)
        if count == self._plan.trials or self._hopeless() or (count and not self._time_for_another()):
            return None
        if not (proposed := self._study.ask()):
            return None
        trial = Trial(proposed.number, self._plan.complete(proposed.values), self._allowance_of(proposed))
        self._running.add(trial.number)
        for listener in self._listeners:
            listener.started(trial)
        return trial

    def report(self, number: int, report: Report) -> bool:
        """Take a worker's report, and say whether its trial goes on."""
        for listener in self._listeners:
            listener.reported(number, report)
        self._any_progress |= isinstance(report, Completed) or (
            isinstance(report, Checkpoint) and report.fold > 0
        )
        if isinstance(report, Completed):
            self._end(self._study.complete(number, report))
        elif not isinstance(report, Checkpoint):
            self._stop(number, "pruned" if isinstance(report, Abandoned) else "failed", report.reason)
        elif self._study.should_prune(number, report):
            self._stop(number, "pruned", f"behind the others in fold {report.fold + 1}")
        return number in self._running

    def overdue(self) -> bool:
        """Whether to stop running trials. Ending late is better than ending without a model."""
        return time.time() > self._cut_off and self._count("complete") > 0

    def stop_running(self, state: State, reason: str) -> None:
        for number in sorted(self._running):
            self._stop(number, state, reason)

    def _allowance_of(self, trial: Outcome) -> Allowance:
        """However slow an early trial's preparation, it leaves time for the first three to get their turn."""
        if "epochs" in trial.values or self._plan.seconds is None:
            return self._allowance
        waiting = max(0, min(PROTECTED, self._plan.trials or PROTECTED) - 1 - trial.number)
        kept = 0.7 * self._allowance.seconds * (waiting // self._plan.workers)
        return replace(self._allowance, deadline=self._allowance.deadline - kept)

    def _time_for_another(self) -> bool:
        if self._plan.seconds is None:
            return True
        durations = [outcome.seconds for outcome in self._ended if outcome.state == "complete"]
        worthwhile = min([self._plan.trial_seconds / 3, self._plan.seconds / 20, *durations])
        if len(durations) + len(self._running) < PROTECTED:
            worthwhile = 0
        return self._allowance.deadline - time.time() > max(worthwhile, TRACING_SECONDS)

    def _hopeless(self) -> bool:
        """Whether trials keep failing, or breaking the limits, before any has finished a fold."""
        failing = self._count("failed") >= max(HOPELESS_FAILURES, 2 * self._plan.workers)
        return not self._any_progress and (failing or len(self._ended) >= HOPELESS_TRIALS)

    def _count(self, state: State) -> int:
        return sum(outcome.state == state for outcome in self._ended)

    def _stop(self, number: int, state: State, reason: str) -> None:
        self._end(self._study.stop(number, state, reason))
        for weights in self._folder.weights(number, 0).parent.glob("*.npz"):
            weights.unlink(missing_ok=True)

    def _end(self, outcome: Outcome) -> None:
        self._running.remove(outcome.number)
        self._ended.append(outcome)
        best = self._study.best()
        for listener in self._listeners:
            listener.ended(outcome, best)
