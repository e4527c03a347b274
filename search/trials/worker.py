"""The Ray actor that runs trials, one after another, a checkpoint at a time."""

import gc
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil
from ray import tune

from search.errors import first_line
from search.libraries import collect_rarely, load_keras
from search.training.failures import failure
from search.training.records import Halted, Report
from search.trials.machines import UNUSABLE_GPU

SETTLED_TRIALS = 10
MOST_GROWTH = 0.12


class Wear:
    """TensorFlow keeps some megabytes of every network that it has run, so a worker must be replaced."""

    def __init__(self) -> None:
        self._trials, self._limit = 0, math.inf

    def is_worn(self) -> bool:
        """Asked before each trial."""
        memory = psutil.Process().memory_info()
        private = memory.rss - getattr(memory, "shared", 0)
        if self._trials == SETTLED_TRIALS:
            self._limit = private + MOST_GROWTH * min(memory.rss, 2 * private)
        self._trials += 1
        return private > self._limit


class Worker(tune.Trainable):
    """Its config holds the `task` and the `trial`, the `environment` and `folder` to run in, and `gpus`."""

    def setup(self, config: dict[str, Any]) -> None:
        os.environ.update(config["environment"])
        with suppress(OSError):  # a space may name weights by a relative path
            os.chdir(config["folder"])
        collect_rarely()
        self._wear, self._retiring, self._worn = Wear(), False, False
        try:
            load_keras()  # only now are its threads limited
            gc.freeze()
            self.reset_config(config)
        except Exception as error:  # raised, it would look like the worker's death
            self._reports: Iterator[Report] = iter([Halted(f"A worker cannot start ({first_line(error)}).")])

    def reset_config(self, config: dict[str, Any]) -> bool:
        from search_models import kernels

        self._reports = _reports(config)
        kernels.release_memory()
        self._worn = self._wear.is_worn()
        return True

    def step(self) -> dict[str, Any]:
        if self._retiring:
            raise RuntimeError("This worker has retired.")  # which makes Tune start another
        if self._worn:
            self._retiring = True
            return {"retiring": True}
        try:
            report = next(self._reports)
        except Exception as error:
            # Reported, not raised: Tune would discard this worker, and a new one has to import Keras.
            report = failure(error, self.config["task"].cache.parent)
        return {"report": report}


def _reports(config: dict[str, Any]) -> Iterator[Report]:
    from search.training.trial import cross_validate
    from search_models import kernels

    if config["gpus"] and not kernels.gpu_count():
        yield Halted(UNUSABLE_GPU)
    yield from cross_validate(config["task"], config["trial"])
