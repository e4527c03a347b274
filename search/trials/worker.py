"""The Ray actor that runs trials, one after another, a checkpoint at a time."""

import gc
import os
from typing import Any

from ray import tune

from search.errors import first_line
from search.libraries import load_keras
from search.training.records import Failed


class Worker(tune.Trainable):
    """Its config holds the `task`, the `trial`, and the `environment` and `folder` to run in."""

    def setup(self, config: dict[str, Any]) -> None:
        os.environ.update(config["environment"])
        os.chdir(config["folder"])  # a space may name weights by a relative path
        load_keras()
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        from search.training.trial import cross_validate  # only now are Keras's threads limited

        self._reports = cross_validate(config["task"], config["trial"])
        gc.collect()
        return True

    def step(self) -> dict[str, Any]:
        try:
            report = next(self._reports)
        except Exception as error:
            # Reported, not raised: Tune would discard this worker, and a new one has to import Keras.
            report = Failed(first_line(error))
        return {"report": report}
