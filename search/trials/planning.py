"""Fitting a search to its data, hardware and time.

The plan rests on counted operations and nominal speeds, so it is the same from run to run. It need not be
exact: under a time limit each fold paces itself by the clock.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from search.errors import InputError
from search.space.parameters import Values
from search.space.recipe import Recipe
from search.space.schema import Space, seconds
from search.trials.machines import Machine
from search.trials.plan import (
    CLOSING_SECONDS,
    NETWORK_SECONDS,
    PROTECTED,
    START_SECONDS,
    TRACING_SECONDS,
    FamilyPlan,
    Plan,
)

SIZES = (32, 48, 64, 96, 128, 160, 224)
STEP_OVERHEAD_SECONDS = 0.002
LEAST_FOLD_SECONDS = 1
UNTIMED_FOLD_SECONDS = 60
TEST_SHARE = 0.08
"""The most of a search's time that one trial may need for the test images."""
ENSEMBLE_SHARE = 0.05
DEVICE_SHARE = 0.3
"""Of a worker's part of a GPU, how much its data may fill."""
UPRIGHT: Values = {"flips": "horizontal", "rotations": False}
"""Patients lie the same way up in every scan; tissue on a slide has no up."""


@dataclass(frozen=True)
class Cost:
    """Of a family's typical configuration: forward operations for each pixel, and the sizes that suit it."""

    frozen_flops: float
    trained_flops: float
    smallest_image: int
    largest_zoom: float


@dataclass(frozen=True)
class Workload:
    training_images: int
    test_images: int
    native_size: int
    scans: bool = False


def make(
    space: Space, machine: Machine, cost_of: Callable[[Values], Cost], work: Workload, spent: float
) -> Plan:
    """`spent` seconds of the space's time have already gone on reading the data."""
    total = seconds(space.time) if space.time else math.inf
    trials = len(grid) if (grid := space.grid(1)) is not None else space.trials
    placed = placement(space, machine, trials)
    workers, speed, defaults = placed["workers"], placed["flops"], UPRIGHT if work.scans else {}
    finish = CLOSING_SECONDS + space.splits.folds * NETWORK_SECONDS
    ensemble_seconds = ENSEMBLE_SHARE * min(total, 3600) * bool(space.ensemble.methods)
    available = total - spent - START_SECONDS - finish - ensemble_seconds
    trial_seconds = _trial_seconds(space, available, workers, trials, total)
    finish += space.refit_share * trial_seconds

    typical = {str(model): defaults | space.first(str(model)) for model in space.model}
    sizers = {
        model: _Sizer(space, Recipe.of(values), cost_of(values), speed, trial_seconds)
        for model, values in typical.items()
    }
    affordable = max(
        (sizer.affordable_images() for sizer in sizers.values() if space.time), default=sys.maxsize
    )
    images = min(work.training_images, affordable)
    families = {
        model: sizer.plan(images, work.native_size, machine.gpus > 0) for model, sizer in sizers.items()
    }
    least = min((sizers[model].least_seconds(images, plan) for model, plan in families.items()), default=0)
    if least > available:
        raise too_short((least + spent + START_SECONDS + finish) * 1.25, spent)
    image_seconds = max(
        (sizers[model].test_seconds(plan.image_size) for model, plan in families.items()), default=1e-9
    )
    test_images = int(min(work.test_images, max(200, TEST_SHARE * total / image_seconds)))
    return Plan(
        **placed,
        trials=trials,
        seconds=total if space.time else None,
        trial_seconds=max(trial_seconds, least),
        finish_seconds=finish + ensemble_seconds + test_images * image_seconds / workers**0.5,
        folds=space.splits.folds,
        training_images=images,
        test_images=test_images,
        families=families,
        defaults=defaults,
    )


def placement(space: Space, machine: Machine, trials: int | None) -> dict[str, Any]:
    """The part of a plan that follows the hardware, for this many trials to come."""
    workers = min(space.workers or machine.places, sys.maxsize if trials is None else max(1, trials))
    return {
        "workers": workers,
        "cores": machine.cores,
        "threads": machine.threads(workers),
        "gpus": machine.gpus,
        "device_bytes": DEVICE_SHARE * machine.gpu_bytes / math.ceil(workers / (machine.gpus or 1)),
        "precision": machine.precision,
        "flops": machine.flops(workers),
    }


def too_short(needed: float, spent: float = 0) -> InputError:
    duration = f"{math.ceil(needed)}s" if needed < 120 else f"{math.ceil(needed / 60)}m"
    cached = f" Reading took {spent:.0f} s of it, and is cached for next time." * (spent > 60)
    return InputError(
        f"The time allowed is too short for one trial on this data.{cached} Give --time {duration} or more."
    )


def _trial_seconds(space: Space, available: float, workers: int, trials: int | None, total: float) -> float:
    """More time buys both more trials and longer ones."""
    folds = space.splits.folds * space.splits.repeats
    if not space.time:
        return folds * UNTIMED_FOLD_SECONDS
    wanted = space.least_trials or max(PROTECTED, workers * int(math.sqrt(total / 60)))
    rounds = math.ceil(min(wanted, trials or wanted) / workers)
    return max(available / (rounds + space.refit_share), TRACING_SECONDS + folds * LEAST_FOLD_SECONDS)


@dataclass(frozen=True)
class _Sizer:
    space: Space
    recipe: Recipe
    cost: Cost
    speed: float
    trial_seconds: float

    @property
    def folds(self) -> int:
        return self.space.splits.folds * self.space.splits.repeats

    @property
    def poses(self) -> int:
        return len(self.recipe.averaged_poses)

    @property
    def trained_share(self) -> float:
        return 1 - 1 / self.space.splits.folds

    def example_seconds(self, size: int) -> float:
        """A training step costs three forward passes."""
        return 3 * self.cost.trained_flops * size**2 / self.speed + STEP_OVERHEAD_SECONDS / 32

    def frozen_seconds(self, size: int) -> float:
        """For one image, in all its cached views."""
        return (self.poses + self.recipe.random_views) * self.cost.frozen_flops * size**2 / self.speed

    def test_seconds(self, size: int) -> float:
        """For one image, through every fold's network."""
        return (
            self.poses
            * (self.cost.frozen_flops + self.folds * self.cost.trained_flops)
            * size**2
            / self.speed
        )

    def epoch_seconds(self, images: int, size: int) -> float:
        """For one epoch in every fold."""
        return self.folds * self.trained_share * images * self.example_seconds(size)

    def affordable_images(self) -> int:
        """As many as can each be seen twice at the smallest size."""
        if self.recipe.epochs:
            return sys.maxsize
        size = self.recipe.image_size or self.cost.smallest_image
        each = max(2 * self.epoch_seconds(1, size), self.frozen_seconds(size))
        return max(500, int(self.trial_seconds / each))

    def plan(self, images: int, native_size: int, gpu: bool) -> FamilyPlan:
        fold_images = self.trained_share * images
        wanted_examples = min(max(10 * fold_images, 4000), 40_000)
        wanted_epochs = self.recipe.epochs or min(
            self.recipe.max_epochs, max(3, wanted_examples / fold_images)
        )
        largest = native_size * self.cost.largest_zoom
        candidates = sorted({*SIZES, min(native_size, SIZES[-1])})
        sizes = [
            size
            for size in candidates
            if self.cost.smallest_image <= size <= largest
            and wanted_epochs * self.epoch_seconds(images, size) <= self.trial_seconds
            and images * self.frozen_seconds(size) <= 0.7 * self.trial_seconds
        ]
        size = self.recipe.image_size or max(sizes, default=self.cost.smallest_image)
        possible = max(self.trial_seconds - TRACING_SECONDS, 1) / self.epoch_seconds(images, size)
        epochs = self.recipe.epochs or min(self.recipe.max_epochs, possible)
        # A short fold learns more from many small steps than from a few large ones.
        batch = 16 if epochs * fold_images < 8000 else 64 if gpu and fold_images > 5000 else 32
        return FamilyPlan(
            image_size=size, batch_size=self.recipe.batch_size or batch, epochs=round(epochs, 1) or 0.1
        )

    def least_seconds(self, images: int, plan: FamilyPlan) -> float:
        """For a trial that is worth running: its fixed epochs, or else half of one."""
        training = (self.recipe.epochs or 0.5) * self.epoch_seconds(images, plan.image_size)
        return (
            TRACING_SECONDS
            + max(self.folds * LEAST_FOLD_SECONDS, training)
            + images * self.frozen_seconds(plan.image_size)
        )
