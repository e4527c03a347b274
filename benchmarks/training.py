"""Training the published RCCGNet on all cores, beside stock `fit`, once both are traced."""

import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.measuring import Bench, Timing
from search.libraries import load_keras

CASES = ((64, 32, 16), (224, 8, 6))
"""Pixels, batch and steps."""
ROUNDS = 3


def measure(bench: Bench, cases: tuple[tuple[int, int, int], ...] = CASES) -> Iterator[Timing]:
    load_keras()
    for size, batch, steps in cases:
        rounds = np.array(list(_rounds(size, batch, steps)))
        ours, stock = map(median, rounds[1:].T)
        note = f"with tracing {rounds[0, 0]:.1f} s against {rounds[0, 1]:.1f} s"
        yield Timing(f"Training RCCGNet on {batch * steps} images of {size} px", ours, stock, note)


def _rounds(size: int, batch: int, steps: int) -> Iterator[np.ndarray]:
    """The two take turns. Only ours flips and turns its images."""
    from search.space.recipe import Augmentation, Recipe
    from search.training import networks
    from search.training.inputs import Pixels
    from search.training.learner import Learner
    from search.trials.machines import Machine
    from search_models.fusing import fuse

    rng, count, values = np.random.default_rng(0), batch * steps, {"model": "rccgnet", "image_size": size}
    images, labels = rng.integers(0, 256, (count, size, size, 3), np.uint8), np.arange(count) % 2
    machine = Machine.this()
    stock = networks.build(values, 2, machine.precision if machine.gpus else "float32").whole
    stock.compile("adam", "sparse_categorical_crossentropy")
    network = networks.build(values, 2, machine.precision).whole
    fuse(network)
    learner = Learner(network, Recipe())
    pixels = Pixels(images, np.arange(count), size, Augmentation(), machine.gpu_bytes)
    floats = images.astype("float32")
    for _ in range(1 + ROUNDS):
        moments = [time.perf_counter()]
        for rows in np.arange(count).reshape(steps, batch):
            inputs = pixels.varied(np.stack([rows, rows], axis=1), np.zeros(batch), rng)
            learner.train(inputs, labels[rows], np.ones(batch, "float32"), 1e-3)
        learner.take_loss()
        moments.append(time.perf_counter())
        stock.fit(floats, labels, batch_size=batch, verbose=0)
        yield np.diff([*moments, time.perf_counter()])
