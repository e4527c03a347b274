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
from search.training.footprint import footprint
from search.training.inputs import Inputs, Pixels
from search.training.learner import Learner
from search.training.records import RUNGS, Abandoned, Checkpoint, Completed, Report, Task, Trial
from search_models import kernels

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
    poses = len(recipe.averaged_poses)
    size = footprint(network, cohort.folds.max() + 1, poses, timed=task.limits.max_latency_ms is not None)
    if broken := task.limits.broken(size.served_parameters, size.latency_ms):
        yield Abandoned(broken)
        return
    allowance = replace(trial.allowance, seconds=trial.allowance.seconds - (time.time() - started))
    try:
        model, inputs = _inputs(task, trial, network, cohort, recipe)
    except OutOfTime as error:
        yield Abandoned(str(error))
        return
    end = allowance.deadline if recipe.epochs else allowance.end()
    learner = Learner(model, recipe)

    aucs: list[float] = []
    for fold, held_out in enumerate(masks := cohort.held_out):
        scored = np.flatnonzero(held_out)
        same_for_all = np.random.default_rng(fold)
        glimpse = scored[folds.subset(cohort.groups[scored], cohort.labels[scored], GLIMPSE, same_for_all)]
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
            if len(positions) == len(
                scored
            ):  # kept even if this rung prunes the trial: see `choosing.correction`
                records.save_predictions(task.folder.predictions(trial.number, fold), probabilities)
            auc = Predictions(seen.labels, probabilities, seen.groups).value("roc_auc")
            running, score = float(np.mean([*aucs, auc])), None
            if final:
                records.save_weights(task.folder.weights(trial.number, fold), network.trained.get_weights())
                score = Predictions.pooled(seen, probabilities, task.level, task.pooling).value(task.metric)
                aucs.append(auc)
            yield Checkpoint(fold, fold * RUNGS + rung.number, rung.epochs, rung.loss, auc, running, score)

    probabilities = records.out_of_fold(task.folder, trial.number, cohort)
    score = Predictions.pooled(cohort, probabilities, task.level, task.pooling).value(task.metric)
    yield Completed(score, size, network.frozen_key)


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
