"""A search as MLflow runs: a parent, and a child for each trial. No patient or file is named in them."""

import getpass
import time
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from search.training.records import Checkpoint, Completed, Report, Trial
from search.trials.conductor import Listener
from search.trials.study import Outcome

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
LONGEST_VALUE = 5000


class SearchRun(Listener):
    """As a context manager, it closes the parent run with the status of the block."""

    def __init__(
        self, client: MlflowClient, experiment: str, name: str, metric: str, tags: Mapping[str, str]
    ) -> None:
        self.client, self._metric = client, metric
        self._tags = {**tags, "search": name, "mlflow.user": getpass.getuser()}
        self._children: dict[int, str] = {}
        self.experiment_id = _experiment(client, experiment)
        self.id = client.create_run(self.experiment_id, run_name=name, tags=self._tags).info.run_id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        status = "FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED"
        self.client.set_terminated(self.id, status)

    def log(self, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}) -> None:
        self._log(self.id, params, metrics)

    def started(self, trial: Trial) -> None:
        tags = {**self._tags, "mlflow.parentRunId": self.id, "state": "running"}
        name = _trial_name(trial.number, "running", trial.values)
        self._children[trial.number] = self.client.create_run(
            self.experiment_id, run_name=name, tags=tags
        ).info.run_id
        self._log(self._children[trial.number], params=trial.values)

    def reported(self, number: int, report: Report) -> None:
        run = self._children[number]
        if isinstance(report, Checkpoint):
            self._log(run, metrics={"train_loss": report.loss, "held_out_auc": report.auc}, step=report.step)
            if report.fold_score is not None:
                fold = {f"fold_{self._metric}": report.fold_score, "fold_epochs": report.epochs}
                self._log(run, metrics=fold, step=report.fold + 1)
        elif isinstance(report, Completed):
            metrics = {
                f"cv_{self._metric}": report.score,
                "parameters": report.size.parameters,
                "flops": report.size.flops,
            }
            self._log(run, {"frozen": report.frozen_key} if report.frozen_key else {}, metrics)

    def ended(self, outcome: Outcome, best: Outcome | None) -> None:
        run = self._children.pop(outcome.number)
        tags = {"state": outcome.state} | ({"reason": outcome.reason} if outcome.reason else {})
        self.client.log_batch(run, tags=[RunTag(key, value[:LONGEST_VALUE]) for key, value in tags.items()])
        verdict = outcome.state if outcome.score is None else f"{outcome.score:.3f}"
        self.client.update_run(run, name=_trial_name(outcome.number, verdict, outcome.values))
        self.client.set_terminated(run, STATUS[outcome.state])

    def _log(
        self, run: str, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}, step: int = 0
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            run,
            params=[Param(name, str(value)[:LONGEST_VALUE]) for name, value in params.items()],
            metrics=[Metric(name, value, now, step) for name, value in metrics.items()],
        )


def _trial_name(number: int, verdict: str, values: Mapping[str, Any]) -> str:
    """The UI marks pruned and failed runs alike, and cuts long names, so the verdict comes early."""
    return f"#{number} {verdict} {values.get('backbone', values['model'].rpartition(':')[2])}"


def _experiment(client: MlflowClient, name: str) -> str:
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id
    # Without this tag the UI opens its view for language models.
    return client.create_experiment(name, tags={"mlflow.experimentKind": "custom_model_development"})
