"""A search as an MLflow run. No patient or file is named in it."""

import getpass
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from search.trials.stored import StoredSearch

LONGEST_VALUE = 5000


class SearchRun:
    def __init__(self, client: MlflowClient, search: StoredSearch) -> None:
        """Opens the search's run again if this store has it, and otherwise starts one."""
        record = search.record
        self.client = client
        self.experiment_id = _experiment(client, record["model"])
        self.tags = {
            "search": search.folder.name,
            "synthetic_data": str(record["data"]["synthetic"]),
            "patients_from": record["data"]["patients_from"] or "none",
            "mlflow.user": getpass.getuser(),
        }
        if run := self._earlier(record):
            if run.info.lifecycle_stage == "deleted":
                client.restore_run(run.info.run_id)
            client.update_run(run.info.run_id, status="RUNNING")
        else:
            tags = self.tags | {"search_id": record.get("id", "")}
            run = client.create_run(self.experiment_id, run_name=search.folder.name, tags=tags)
        self.id, self.experiment_id = run.info.run_id, run.info.experiment_id
        search.amend(run_id=self.id)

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

    def find(self, condition: str) -> Iterator[Run]:
        """The experiment's runs that meet it, deleted ones too."""
        token = None
        while True:
            page = self.client.search_runs([self.experiment_id], condition, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _earlier(self, record: dict[str, Any]) -> Run | None:
        """A process may have been killed before it could note the ID of the run that it had started."""
        if "run_id" not in record:
            return next(self.find(f"tags.search_id = '{record['id']}'"), None)
        with tolerating("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_run(record["run_id"])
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
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id
