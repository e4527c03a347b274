"""Running the conductor's trials with Ray Tune."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from search.training.records import Task
from search.trials.cluster import existing_cluster, local_cluster
from search.trials.conductor import Conductor
from search.trials.plan import Plan
from search.trials.worker import Worker


def run_trials(conductor: Conductor, task: Task, plan: Plan, address: str | None) -> None:
    """Returns when the conductor is done or overdue. However it ends, no worker is left."""
    environment = {"TF_NUM_INTEROP_THREADS": "1"} | ({} if address else {"HOME": str(Path.home())})
    environment |= dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), str(plan.threads))
    environment |= {name: os.environ[name] for name in ["KERAS_BACKEND"] if name in os.environ}
    shared = {"task": task, "environment": environment, "folder": str(Path.cwd()), "gpus": plan.gpus}
    cluster = (
        existing_cluster(address, task.folder.path)
        if address
        else local_cluster(plan.workers * plan.threads, plan.gpus)
    )
    try:
        with cluster as scratch, warnings.catch_warnings(action="ignore"):
            tune.run(
                Worker,
                search_alg=_Proposer(conductor, shared),
                scheduler=_Judge(conductor),
                stop=_End(conductor),
                num_samples=-1,
                max_concurrent_trials=plan.workers,
                resources_per_trial=resources(plan),
                reuse_actors=True,
                raise_on_failed_trial=False,
                storage_path=str(scratch),
                verbose=0,
            )
    except _Leave as leaving:
        if leaving.__cause__:
            raise leaving.__cause__ from None


def resources(plan: Plan) -> dict[str, float]:
    """A worker's cores, or else one core and an even share of a GPU."""
    if not plan.gpus:
        return {"cpu": plan.threads, "gpu": 0}
    return {"cpu": 1, "gpu": math.floor(100 / math.ceil(plan.workers / plan.gpus)) / 100}


class _Leave(BaseException):
    """Passes through Tune, which would charge an Exception to a trial, and takes seconds to wind down."""


@contextmanager
def _unhindered() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Leave from error


class _Unsaved:
    """Tune pickles its parts for snapshots. The study is the record, so they have no state to give."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Proposer(Searcher):
    def __init__(self, conductor: Conductor, shared: dict[str, Any]) -> None:
        super().__init__(metric="training_iteration", mode="max")
        self._conductor, self._shared = conductor, shared

    @_unhindered()
    def suggest(self, trial_id: str) -> Any:
        if trial := self._conductor.next_trial():
            return {**self._shared, "trial": trial}
        if self._conductor.done:
            raise _Leave
        return None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The conductor has heard already, from the scheduler."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """The study is the record."""


class _Judge(_Unsaved, FIFOScheduler):
    def __init__(self, conductor: Conductor) -> None:
        super().__init__()
        self._conductor = conductor

    @_unhindered()
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if result.get("retiring"):
            return self.CONTINUE
        goes_on = self._conductor.report(trial.config["trial"].number, result["report"])
        return self.CONTINUE if goes_on else self.STOP

    @_unhindered()
    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        take_back = self._conductor.put_back if trial.last_result.get("retiring") else self._conductor.lose
        take_back(trial.config["trial"].number)


class _End(_Unsaved, tune.Stopper):
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        if self._conductor.done or self._conductor.overdue():
            raise _Leave
        return False
