"""One configuration, cross-validated."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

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
from search.training.records import RUNGS, Abandoned, Checkpoint, Completed, Report, Rung, Task, Trial
from search_models.fusing import fuse

GLIMPSE = 256
"""Images that are scored at the rungs within a fold."""


def cross_validate(task: Task, trial: Trial) -> Iterator[Report]:
    """Checkpoints, then how the trial ended. Whoever stops iterating has pruned it.

    A fold that an earlier attempt finished is not trained again: its last checkpoint is repeated.
    """
    started = time.time()
    cohort = Cohort.load(task.folder.cohort).training
    recipe, network = Recipe.of(trial.values), _network(task, trial)
    copies = 1 if task.refit else cohort.folds.max() + 1
    size = footprint(network, copies, len(recipe.averaged_poses), timed=bool(task.limits.max_latency_ms))
    if broken := task.limits.broken(size.served_parameters, size.latency_ms):
        yield Abandoned(broken)
        return
    all_folds = range(len(cohort.held_out))
    unfinished = [fold for fold in all_folds if not task.folder.weights(trial.number, fold).exists()]
    trial = replace(trial, allowance=trial.allowance.begun(max(1, len(unfinished)) / len(all_folds)))
    seconds = trial.allowance.seconds - (time.time() - started)
    try:
        model, inputs = _inputs(task, trial, network, cohort, recipe)
    except OutOfTime as error:
        yield Abandoned(str(error))
        return
    end = trial.allowance.deadline if recipe.epochs else replace(trial.allowance, seconds=seconds).end()
    trainer = _Trainer(task, trial.number, cohort, recipe, network, Learner(model, recipe), inputs)

    aucs: list[float] = []
    for fold in all_folds:
        if fold in unfinished:
            folds_left = len(unfinished) - unfinished.index(fold)
            rungs = trainer.train(fold, time.time() + (end - time.time()) / folds_left)
        else:
            rungs = trainer.recall(fold)
        for rung, seen, probabilities in rungs:
            auc = Predictions(seen.labels, probabilities, seen.groups).value("roc_auc")
            running, score = float(np.mean([*aucs, auc])), None
            if rung.number == RUNGS:
                score = Predictions.pooled(seen, probabilities, task.level, task.pooling).value(task.metric)
                aucs.append(auc)
            yield Checkpoint(fold, fold * RUNGS + rung.number, rung.epochs, rung.loss, auc, running, score)

    probabilities = records.out_of_fold(task.folder, trial.number, cohort)
    score = Predictions.pooled(cohort, probabilities, task.level, task.pooling).value(task.metric)
    yield Completed(score, size, network.frozen_key)


def refit(task: Task, trial: Trial) -> Path:
    """The weights of one network, trained on all training patients for as many epochs as the folds were."""
    if not (path := task.folder.refit_weights(trial.number)).exists():
        cohort = Cohort.load(task.folder.cohort).training
        ends = [records.fold_end(task.folder.weights(trial.number, k)) for k in range(len(cohort.held_out))]
        recipe, network = Recipe.of(trial.values), _network(task, trial)
        model, inputs = _inputs(task, trial, network, cohort, recipe)
        rng, epochs = np.random.default_rng([task.seed, trial.number]), mean(end.epochs for end in ends)
        *_, end = fit(
            Learner(model, recipe), inputs, cohort, np.arange(len(cohort)), recipe, rng, epochs=epochs
        )
        records.save_weights(path, network.trained.get_weights(), end)
    return path


Scored = tuple[Rung, Cohort, np.ndarray]
"""A rung, the held-out samples that were scored at it, and their probabilities."""


@dataclass(frozen=True)
class _Trainer:
    task: Task
    number: int
    cohort: Cohort
    recipe: Recipe
    network: networks.Network
    learner: Learner
    inputs: Inputs

    def train(self, fold: int, end: float) -> Iterator[Scored]:
        cohort, folder, poses = self.cohort, self.task.folder, len(self.recipe.averaged_poses)
        held_out = cohort.held_out[fold]
        scored, training = np.flatnonzero(held_out), np.flatnonzero(~held_out)
        same_for_all = np.random.default_rng(fold)
        glimpse = scored[folds.subset(cohort.groups[scored], cohort.labels[scored], GLIMPSE, same_for_all)]
        rng = np.random.default_rng([self.task.seed, self.number, fold])
        for rung in fit(
            self.learner, self.inputs, cohort, training, self.recipe, rng, end, len(scored) * poses
        ):
            final = rung.number == RUNGS
            positions = scored if final else glimpse
            probabilities = self.learner.predict(self.inputs, positions, poses if final else 1)
            # Kept even if this rung prunes the trial: see `choosing.correction`.
            if len(positions) == len(scored):
                records.save_predictions(folder.predictions(self.number, fold), probabilities)
            if final:
                records.save_weights(
                    folder.weights(self.number, fold), self.network.trained.get_weights(), rung
                )
            yield rung, cohort.take(positions), probabilities

    def recall(self, fold: int) -> Iterator[Scored]:
        end = records.fold_end(self.task.folder.weights(self.number, fold))
        probabilities = np.load(self.task.folder.predictions(self.number, fold))
        yield end, self.cohort.take(self.cohort.held_out[fold]), probabilities


def _network(task: Task, trial: Trial) -> networks.Network:
    keras.utils.set_random_seed(int(np.random.default_rng([task.seed, trial.number]).integers(2**31)))
    network = networks.build(trial.values, task.classes, task.precision)
    fuse(network.whole)
    return network


def _inputs(
    task: Task, trial: Trial, network: networks.Network, cohort: Cohort, recipe: Recipe
) -> tuple[keras.Model, Inputs]:
    """The part of the network to run at each step, and what to feed it."""
    augmentation = Augmentation(**recipe.model_dump(include=set(Augmentation.model_fields)))
    store = np.asarray(np.load(task.pixels, mmap_mode="r"))
    pixels = Pixels(store, cohort.rows, network.whole.input_shape[1], augmentation, task.device_bytes)
    if network.frozen is not None:
        cache = ActivationCache(task.cache / "activations", task.cache_gb * 1e9)
        source = f"{task.pixels.stem} {task.precision}"
        if cached := cache.get(network, pixels, source, recipe, trial.allowance.preparation_end()):
            return network.trained, cached
    return network.whole, pixels
