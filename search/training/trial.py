"""One configuration, cross-validated."""

import time
from collections.abc import Iterator
from dataclasses import replace

import keras
import numpy as np

from search.scoring.scores import Predictions
from search.space.recipe import Augmentation, Recipe
from search.splits import folds
from search.splits.cohort import Cohort
from search.training import networks, records
from search.training.activations import ActivationCache
from search.training.clock import OutOfTime
from search.training.fold import fit
from search.training.inputs import Inputs, Pixels
from search.training.learner import Learner
from search.training.records import RUNGS, Abandoned, Checkpoint, Completed, Report, Task, Trial
from search_models import kernels
from search_models.flops import forward_flops

GLIMPSE = 256
"""Images that are scored at the rungs within a fold."""


def cross_validate(task: Task, trial: Trial) -> Iterator[Report]:
    """Checkpoints, then how the trial ended. Whoever stops iterating has pruned it."""
    started = time.time()
    cohort = Cohort.load(task.folder.cohort).training
    recipe = Recipe.of(trial.values)
    keras.utils.set_random_seed(int(np.random.default_rng([task.seed, trial.number]).integers(2**31)))
    network = networks.build(trial.values, task.classes, task.precision)
    kernels.fuse(network.whole)
    building = time.time() - started
    try:
        model, inputs = _inputs(task, trial, network, cohort, recipe)
    except OutOfTime as error:
        yield Abandoned(str(error))
        return
    allowance = replace(trial.allowance, seconds=trial.allowance.seconds - building)
    end = allowance.deadline if recipe.epochs else allowance.end()
    learner, poses = Learner(model, recipe), len(recipe.averaged_poses)

    aucs: list[float] = []
    for fold, held_out in enumerate(masks := cohort.held_out):
        scored = np.flatnonzero(held_out)
        same_for_all_trials = np.random.default_rng(fold)
        glimpse = scored[
            folds.subset(cohort.groups[scored], cohort.labels[scored], GLIMPSE, same_for_all_trials)
        ]
        rng = np.random.default_rng([task.seed, trial.number, fold])
        fold_end = time.time() + (end - time.time()) / (len(masks) - fold)
        for rung in fit(
            learner, inputs, cohort, np.flatnonzero(~held_out), recipe, rng, fold_end, len(scored) * poses
        ):
            final = rung.number == RUNGS
            positions = scored if final else glimpse
            seen, probabilities = (
                cohort.take(positions),
                learner.predict(inputs, positions, poses if final else 1),
            )
            auc = Predictions(seen.labels, probabilities, seen.groups).value("roc_auc")
            running, score = float(np.mean([*aucs, auc])), None
            if final:
                records.save_fold(
                    task.folder.fold(trial.number, fold), probabilities, network.trained.get_weights()
                )
                score = Predictions.pooled(seen, probabilities, task.level, task.pooling).value(task.metric)
                aucs.append(auc)
            step = fold * RUNGS + rung.number
            yield Checkpoint(
                fold, step, rung.epochs, rung.loss, auc, running, score, step == len(masks) * RUNGS
            )

    probabilities = records.out_of_fold(task.folder, trial.number, cohort)
    score = Predictions.pooled(cohort, probabilities, task.level, task.pooling).value(task.metric)
    yield Completed(score, network.whole.count_params(), forward_flops(network.whole), network.frozen_key)


def _inputs(
    task: Task, trial: Trial, network: networks.Network, cohort: Cohort, recipe: Recipe
) -> tuple[keras.Model, Inputs]:
    """The part of the network to run at each step, and what to feed it."""
    augmentation = Augmentation(**recipe.model_dump(include=set(Augmentation.model_fields)))
    store = np.asarray(np.load(task.pixels, mmap_mode="r"))
    pixels = Pixels(store, cohort.rows, network.whole.input_shape[1], augmentation)
    if network.frozen is not None:
        cache = ActivationCache(task.cache / "activations", task.cache_gb * 1e9)
        source = f"{task.pixels.stem} {task.precision}"
        if cached := cache.get(network, pixels, source, recipe, trial.allowance.preparation_end()):
            return network.trained, cached
    return network.whole, pixels
