"""Training on one fold."""

import math
from collections.abc import Iterator

import numpy as np

from search.scoring.scores import Predictions
from search.space.recipe import Recipe
from search.splits import folds
from search.splits.cohort import Cohort
from search.training.balancing import balanced
from search.training.clock import Pace
from search.training.inputs import Inputs
from search.training.learner import Learner
from search.training.records import RUNGS, Rung
from search.training.schedules import Schedule

WATCHED_SHARE = 0.15


def fit(
    learner: Learner,
    inputs: Inputs,
    cohort: Cohort,
    positions: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    end: float = math.inf,
    images_to_score: int = 0,
    epochs: float | None = None,
) -> Iterator[Rung]:
    """Train afresh on the samples at `positions`, reading no others. An epoch is as many examples as those.

    Training is paced to leave time for scoring `images_to_score` by the moment `end`. `epochs` replaces
    the recipe's.
    """
    assert recipe.batch_size is not None
    learner.reset()
    schedule = Schedule(recipe)
    watched = _set_aside(cohort, positions, rng) if schedule.watches else positions[:0]
    positions = np.setdiff1d(positions, watched)
    examples = balanced(recipe.balance, positions, cohort.labels[positions], inputs.describe, rng)
    epoch_steps = math.ceil(len(positions) / recipe.batch_size)
    steps = math.ceil((epochs or recipe.epochs or recipe.max_epochs) * epoch_steps)
    pace = Pace(steps, end, images_to_score / recipe.batch_size)

    best_weights, rung = None, 1
    for batch in _batches(len(examples), recipe.batch_size, rng):
        parents = examples.parents[batch]
        images, labels = inputs.varied(parents, examples.blend[batch], rng), cohort.labels[parents[:, 0]]
        learner.train(images, labels, examples.weights[batch], schedule.rate(pace.progress))
        pace.step()
        progress = pace.progress
        if len(watched) and (pace.done % epoch_steps == 0 or progress >= 1):
            seen = Predictions(
                cohort.labels[watched], learner.predict(inputs, watched), cohort.groups[watched]
            )
            if schedule.improved(seen.merit(recipe.monitor)):
                best_weights = learner.network.get_weights()
        if progress >= 1 or schedule.exhausted:
            break
        if progress >= rung / RUNGS:
            yield Rung(rung, pace.done / epoch_steps, learner.take_loss())
            rung += 1
    if best_weights is not None:
        learner.network.set_weights(best_weights)
    yield Rung(RUNGS, pace.done / epoch_steps, learner.take_loss())


def _set_aside(cohort: Cohort, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole patients to stop early on, leaving most of every class to train on."""
    groups = cohort.groups[positions]
    stratum = folds.strata(groups, cohort.labels[positions])
    sizes = np.bincount(stratum)[stratum]
    chosen = folds.rank_within(stratum, rng) < np.minimum(np.ceil(WATCHED_SHARE * sizes), sizes // 2)
    return positions[np.isin(groups, np.unique(groups)[chosen])]


def _batches(count: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless shuffles in batches of one size, since another size would be traced again."""
    waiting = np.empty(0, int)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(count)])
        yield waiting[:size]
        waiting = waiting[size:]
