"""The time to choose a model from 50 trials of 100,000 images: ensemble, calibration and corrected scores."""

import time

import numpy as np

from search.choosing.calibration import Aim
from search.choosing.choice import choose
from search.choosing.judging import Judge
from search.inference.combining import softmax
from search.space.choosing import EnsembleSettings
from search.splits.cohort import Cohort

TRIALS, IMAGES, PATIENTS = 50, 100_000, 1000

for classes in (2, 5):
    rng = np.random.default_rng(0)
    patients = np.arange(IMAGES) % PATIENTS
    labels = patients % classes
    cohort = Cohort(
        np.arange(IMAGES), labels, np.full(IMAGES, -1), patients, patients, patients[None] // classes % 3
    )
    shared = np.eye(classes)[labels] + rng.normal(size=(IMAGES, classes))
    trials = np.stack(
        [softmax(shared + rng.normal(size=shared.shape)).astype(np.float32)[None] for _ in range(TRIALS)]
    )
    judge, aim = Judge(cohort, "roc_auc", "image", "mean"), Aim("roc_auc", tuple("abcde"[:classes]))
    settings = EnsembleSettings(methods=("vote", "mean", "weighted", "stacking"))
    started, worked = time.time(), time.process_time()
    choose(trials, [], judge, cohort.levels, aim, settings, lambda _: True, seed=0)
    print(f"{classes} classes: {time.time() - started:.1f} s, CPU {time.process_time() - worked:.1f} s")
