"""The Ray actor that runs trials, one after another, a checkpoint at a time."""

import errno
import gc
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from ray import tune

from search.errors import first_line
from search.libraries import collect_rarely, load_keras
from search.training.records import Failed, Halted, Report
from search.trials.machines import UNUSABLE_GPU

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.ESTALE)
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
        load_keras()  # only now are its threads limited
        gc.freeze()
        self._wear, self._retiring = Wear(), False
        self.reset_config(config)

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


def failure(error: Exception, workspace: Path) -> Failed | Halted:
    """Equal causes get equal words, so that they can be counted."""
    if isinstance(error, OSError) and (
        error.errno in DISK_FAULTS or Path(str(error.filename)).is_relative_to(workspace)
    ):
        return Halted(f"A trial cannot use the workspace: {error.strerror}.")
    exhausted = "ResourceExhausted" in type(error).__name__ or "RESOURCE_EXHAUSTED" in str(error)
    if exhausted or isinstance(error, MemoryError):
        return Failed("out of memory; try a smaller batch_size or image_size, or fewer workers")
    return Failed(first_line(error))
