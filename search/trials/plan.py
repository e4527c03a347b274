"""The plan of a search: what was fitted to its data, hardware and time."""

import math

from pydantic import BaseModel

from search.space.parameters import Values

START_SECONDS = 12
"""Starting Ray and its workers."""
CLOSING_SECONDS = 6
"""Scores, the report and registration."""
NETWORK_SECONDS = 1.2
"""Exporting, loading and tracing one fold's network."""
GRACE = 0.05
"""The share of its time by which a search may overrun to finish a trial or an ensemble."""
TRACING_SECONDS = 4
"""Building and tracing a trial's training step."""
PROTECTED = 3
"""This many trials run to the end before any is pruned, and so do all starting configurations."""


class FamilyPlan(BaseModel, frozen=True):
    image_size: int
    batch_size: int
    epochs: float
    """For a typical configuration; under a time limit a cheaper one trains for more."""


class Plan(BaseModel, frozen=True):
    workers: int
    cores: int
    threads: int = 1
    """A worker's."""
    gpus: int
    device_bytes: float = 0
    """How much data a worker may keep on its GPU."""
    precision: str
    flops: float
    """One worker's nominal speed."""
    trials: int | None
    seconds: float | None
    """For the whole command."""
    trial_seconds: float
    finish_seconds: float
    """Kept back for all that follows the last trial."""
    folds: int
    training_images: int
    test_images: int
    """Where time is short, these are fewer than there are: patients with the most give up some."""
    families: dict[str, FamilyPlan]
    defaults: Values = {}
    """Those that depend on the kind of image."""

    def complete(self, values: Values) -> Values:
        """A trial's values, with what the space leaves open filled in."""
        family = self.families[str(values["model"])]
        defaults: Values = {**self.defaults, "image_size": family.image_size, "batch_size": family.batch_size}
        if self.seconds is None:
            defaults["max_epochs"] = math.ceil(family.epochs)
        return defaults | values

    def member_seconds(self, work: float) -> float:
        """For exporting a trial and scoring the test images, given its operations for one image."""
        return self.folds * NETWORK_SECONDS + self.test_images * work / (self.flops * self.workers**0.5)
