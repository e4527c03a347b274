"""Running the conductor's trials with Ray Tune."""

import math
import warnings
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from search.training.records import Failed, Task
from search.trials.cluster import local_cluster
from search.trials.conductor import Conductor
from search.trials.plan import Plan
from search.trials.worker import Worker


def run_trials(conductor: Conductor, task: Task, plan: Plan) -> None:
    """Returns, or raises, with every trial ended and Ray gone."""
    threads = str(max(1, plan.cores // plan.workers))
    environment = {"HOME": str(Path.home()), "TF_NUM_INTEROP_THREADS": "1"}
    environment |= dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), threads)
    shared = {"task": task, "environment": environment, "folder": str(Path.cwd())}
    try:
        with local_cluster(plan.workers, plan.gpus) as scratch, warnings.catch_warnings(action="ignore"):
            tune.run(
                Worker,
                search_alg=_Proposer(conductor, shared),
                scheduler=_Judge(conductor),
                stop=_Deadline(conductor),
                num_samples=-1,
                max_concurrent_trials=plan.workers,
                resources_per_trial=resources(plan),
                reuse_actors=True,
                raise_on_failed_trial=False,
                storage_path=str(scratch),
                verbose=0,
            )
        conductor.stop_running("pruned", "out of time")
    finally:
        conductor.stop_running("failed", "the search was stopped")


def resources(plan: Plan) -> dict[str, float]:
    """One of the cluster's slots, and an even share of a GPU."""
    return {"cpu": 1, "gpu": math.floor(100 / math.ceil(plan.workers / plan.gpus)) / 100 if plan.gpus else 0}


class _Unsaved:
    """Tune pickles its parts for snapshots. The study is the record, so they have no state to give."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Proposer(Searcher):
    def __init__(self, conductor: Conductor, shared: dict[str, Any]) -> None:
        super().__init__(metric="training_iteration", mode="max")
        self._conductor, self._shared = conductor, shared

    def suggest(self, trial_id: str) -> Any:
        trial = self._conductor.next_trial()
        return {**self._shared, "trial": trial} if trial else Searcher.FINISHED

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

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self._conductor.report(trial.config["trial"].number, result["report"])
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self._conductor.report(
            trial.config["trial"].number, Failed("its worker died, perhaps for lack of memory")
        )


class _Deadline(_Unsaved, tune.Stopper):
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._conductor.overdue()
