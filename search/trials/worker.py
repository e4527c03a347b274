"""The Ray actor that runs trials, one after another, a checkpoint at a time."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ray import tune

from search.errors import first_line
from search.libraries import load_keras
from search.training.records import Failed, Halted, Report
from search.trials.machines import UNUSABLE_GPU

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.ESTALE)


class Worker(tune.Trainable):
    """Its config holds the `task` and the `trial`, the `environment` and `folder` to run in, and `gpus`."""

    def setup(self, config: dict[str, Any]) -> None:
        os.environ.update(config["environment"])
        with suppress(OSError):  # a space may name weights by a relative path
            os.chdir(config["folder"])
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self._reports = _reports(config)
        return True

    def step(self) -> dict[str, Any]:
        try:
            report = next(self._reports)
        except Exception as error:
            # Reported, not raised: Tune would discard this worker, and a new one has to import Keras.
            report = failure(error)
        return {"report": report}


def _reports(config: dict[str, Any]) -> Iterator[Report]:
    load_keras()  # only now are its threads limited
    from search.training.trial import cross_validate
    from search_models import kernels

    if config["gpus"] and not kernels.gpu_count():
        yield Halted(UNUSABLE_GPU)
    kernels.release_memory()
    yield from cross_validate(config["task"], config["trial"])


def failure(error: Exception) -> Failed | Halted:
    """Equal causes get equal words, so that they can be counted."""
    if isinstance(error, OSError) and error.errno in DISK_FAULTS:
        return Halted(f"A trial cannot use the workspace: {error.strerror}.")
    exhausted = "ResourceExhausted" in type(error).__name__ or "RESOURCE_EXHAUSTED" in str(error)
    if exhausted or isinstance(error, MemoryError):
        return Failed("out of memory; try a smaller batch_size or image_size, or fewer workers")
    return Failed(first_line(error))
