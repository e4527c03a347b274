"""How much faster an epoch is from cached activations than from pixels, at a freeze ratio of 0.8.

python benchmarks/cached_epochs.py resnet18 [MORE BACKBONES]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from search.libraries import load_keras

os.environ.update(
    TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1"
)  # as in a worker
load_keras()

from search.space.recipe import Augmentation, Recipe  # noqa: E402
from search.training import networks  # noqa: E402
from search.training.activations import ActivationCache  # noqa: E402
from search.training.inputs import Inputs, Pixels  # noqa: E402
from search.training.learner import Learner  # noqa: E402
from search_models import fusing  # noqa: E402

SIZE, BATCH, STEPS = 96, 32, 3


def step_seconds(learner: Learner, inputs: Inputs) -> float:
    """Processor time, after a first step that traces."""
    rng, parents = np.random.default_rng(0), np.arange(BATCH).repeat(2).reshape(-1, 2)
    ends = []
    for _ in range(STEPS + 1):
        learner.train(
            inputs.varied(parents, np.zeros(BATCH), rng), parents[:, 0] % 2, np.ones(BATCH, "float32"), 1e-5
        )
        ends.append(time.process_time())
    return float(np.median(np.diff(ends)))


for backbone in sys.argv[1:]:
    network = networks.build(
        {"model": "transfer", "backbone": backbone, "freeze_ratio": 0.8, "image_size": SIZE}, 2
    )
    fusing.fuse(network.whole)
    noise = np.random.default_rng(0).integers(0, 256, (BATCH, SIZE, SIZE, 3), np.uint8)
    pixels, recipe, everything = (
        Pixels(noise, np.arange(BATCH), SIZE, Augmentation()),
        Recipe(views=0),
        np.arange(BATCH),
    )
    whole, trained = Learner(network.whole, recipe), Learner(network.trained, recipe)
    with tempfile.TemporaryDirectory() as scratch:
        cached = ActivationCache(Path(scratch), 1e9).get(network, pixels, "noise", recipe, np.inf)
        gap = np.abs(whole.predict(pixels, everything) - trained.predict(cached, everything)).max()
        ratio = step_seconds(whole, pixels) / step_seconds(trained, cached)
    print(f"{backbone}: {ratio:.1f} times as fast; probabilities differ by at most {gap:.0e}", flush=True)
