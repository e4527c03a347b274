"""A network with its optimiser, traced once and reset for each fold."""

import math
from typing import Any

import keras
import numpy as np

from search.space.recipe import Recipe
from search.training.inputs import Batch, Inputs
from search_models import kernels
from search_models.adabound import AdaBound

BATCH_VALUES = 400_000
"""Inference batches hold about this many numbers, so that activations stay near the processor's cache."""
GPU_BATCH = 128
"""On a GPU they all hold this many images, since kernels are chosen or compiled anew for every shape."""
LOSSES_IN_FLIGHT = 16
"""Reading a loss makes the processor wait for the GPU, so they are read this many at a time."""


class Learner:
    def __init__(self, network: keras.Model, recipe: Recipe) -> None:
        self.network = network
        self._optimizer = _optimizer(recipe)
        self._step = kernels.train_step(network, self._optimizer)
        self._forward = kernels.forward(network)
        self._state = [*network.variables, *self._optimizer.variables]  # with the seeds of dropout
        self._unread: list[Any] = []
        self._losses: list[float] = []
        self._initial = [variable.numpy() for variable in self._state]

    def reset(self) -> None:
        """Forget everything that was learnt, so that no fold knows of another's patients."""
        for variable, value in zip(self._state, self._initial, strict=True):
            variable.assign(value)

    def train(self, inputs: Batch, labels: np.ndarray, weights: np.ndarray, rate: float) -> None:
        self._unread.append(self._step(inputs, labels, weights, rate))
        if len(self._unread) == LOSSES_IN_FLIGHT:
            self._read_losses()

    def take_loss(self) -> float:
        """The mean since it was last taken."""
        self._read_losses()
        losses, self._losses = self._losses, []
        return float(np.mean(losses))

    def _read_losses(self) -> None:
        losses, self._unread = [float(loss) for loss in self._unread], []
        _require_finite(losses)
        self._losses += losses

    def predict(self, inputs: Inputs, positions: np.ndarray, poses: int = 1) -> np.ndarray:
        """Probabilities, averaged over the first few poses."""
        count, size = len(positions), max(8, BATCH_VALUES // math.prod(self.network.input_shape[1:]))
        if kernels.gpu_count():
            size, positions = GPU_BATCH, np.resize(positions, count + -count % GPU_BATCH)
        batches = [positions[start : start + size] for start in range(0, len(positions), size)]
        probabilities = np.mean(
            [
                np.concatenate([self._forward(inputs.plain(batch, view)) for batch in batches])
                for view in range(poses)
            ],
            axis=0,
        )[:count]
        # A ReLU can turn NaN into zero, so a ruined network may still give numbers.
        _require_finite(probabilities, *(weight.value for weight in self.network.weights))
        return probabilities


def _require_finite(*values: Any) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise FloatingPointError("training diverged; try a lower learning_rate")


def _optimizer(recipe: Recipe) -> keras.Optimizer:
    options: dict[str, Any] = {
        "learning_rate": recipe.learning_rate,
        "weight_decay": recipe.weight_decay or None,
    }
    if recipe.optimizer == "sgd":
        return keras.optimizers.SGD(momentum=0.9, nesterov=True, **options)
    return {"adam": kernels.Adam, "adabound": AdaBound}[recipe.optimizer](**options)
