"""A search or an evaluation as an MLflow run. No patient or file is named in it."""

import getpass
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlflow import MlflowClient, entities
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from search.trials.stored import StoredSearch

LONGEST_VALUE = 5000


class Run:
    def __init__(self, client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str]) -> None:
        self.client, self.experiment_id = client, _experiment(client, experiment)
        self.tags = {**tags, "search": name, "mlflow.user": getpass.getuser()}
        run = self._open(name).info
        self.id, self.experiment_id = run.run_id, run.experiment_id

    def log(
        self, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}, tags: Mapping[str, Any] = {}
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            metrics=[Metric(name, value, now, 0) for name, value in metrics.items()],
            params=as_params(params),
            tags=as_tags(tags),
        )

    def _open(self, name: str) -> entities.Run:
        return self.client.create_run(self.experiment_id, run_name=name, tags=self.tags)


class SearchRun(Run):
    def __init__(self, client: MlflowClient, search: StoredSearch) -> None:
        """Opens the search's run again if this store has it, and otherwise starts one."""
        self._record = record = search.record
        tags = {
            "search_id": record.get("id", ""),
            "synthetic_data": str(record["data"]["synthetic"]),
            "patients_from": record["data"]["patients_from"] or "none",
        }
        super().__init__(client, record["model"], search.folder.name, tags)
        search.amend(run_id=self.id)

    def find(self, condition: str) -> Iterator[entities.Run]:
        """The experiment's runs that meet it, deleted ones too."""
        token = None
        while True:
            page = self.client.search_runs([self.experiment_id], condition, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _open(self, name: str) -> entities.Run:
        if not (run := self._earlier(self._record)):
            return super()._open(name)
        if run.info.lifecycle_stage == "deleted":
            self.client.restore_run(run.info.run_id)
        self.client.update_run(run.info.run_id, status="RUNNING")
        return run

    def _earlier(self, record: dict[str, Any]) -> entities.Run | None:
        """The record may name no run, after a kill, or one in another store."""
        noted = noted_run(self.client, record)
        if noted or "id" not in record:
            return noted
        return next(self.find(f"tags.search_id = '{record['id']}'"), None)


def noted_run(client: MlflowClient, record: Mapping[str, Any]) -> entities.Run | None:
    """The run that a search's record names, if this store has it."""
    with tolerating("RESOURCE_DOES_NOT_EXIST"):
        return client.get_run(record["run_id"]) if "run_id" in record else None
    return None


def as_params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)[:LONGEST_VALUE]) for name, value in values.items()]


def as_tags(values: Mapping[str, Any]) -> list[RunTag]:
    return [RunTag(param.key, param.value) for param in as_params(values)]


@contextmanager
def tolerating(code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def _experiment(client: MlflowClient, name: str) -> str:
    if not client.get_experiment_by_name(name):
        with tolerating("RESOURCE_ALREADY_EXISTS"):  # another search was quicker
            # Without this tag the UI opens its view for language models.
            client.create_experiment(name, tags={"mlflow.experimentKind": "custom_model_development"})
    experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id
