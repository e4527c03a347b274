"""How large and how slow a trial's model would be once registered."""

import timeit
from collections.abc import Callable

import keras
import numpy as np

from search.training.networks import Network
from search.training.records import Footprint
from search_models import kernels
from search_models.flops import forward_flops, forward_work


def footprint(network: Network, folds: int, poses: int, timed: bool) -> Footprint:
    def served(measure: Callable[[keras.Model], float]) -> float:
        return (0 if network.frozen is None else measure(network.frozen)) + folds * measure(network.trained)

    return Footprint(
        parameters=network.whole.count_params(),
        flops=forward_flops(network.whole),
        served_parameters=int(served(keras.Model.count_params)),
        served_work=int(poses * served(forward_work)),
        latency_ms=float(poses * served(_milliseconds)) if timed else 0,
    )


def _milliseconds(model: keras.Model) -> float:
    """For one image, on this worker."""
    forward, image = kernels.forward(model), np.zeros((1, *model.input_shape[1:]), np.float32)
    return 1000 * min(timeit.repeat(lambda: forward(image), number=1, repeat=6))
