"""The training patients, and the space's way of scoring predictions for them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from search.data.samples import Level
from search.inference.pooling import Pooling
from search.scoring.scores import Predictions
from search.splits import folds
from search.splits.cohort import Cohort


@dataclass(frozen=True)
class Judge:
    """Probabilities are (repeats, samples, classes) throughout, over this cohort's samples."""

    cohort: Cohort
    metric: str
    level: Level
    pooling: Pooling

    def pooled(self, probabilities: np.ndarray) -> Predictions:
        return Predictions.pooled(self.cohort, probabilities, self.level, self.pooling)

    def merit(self, probabilities: np.ndarray) -> float:
        return self.pooled(probabilities).merit(self.metric)

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, cohort=self.cohort.take(positions))

    def at_most(self, size: int, among: np.ndarray) -> np.ndarray:
        """Positions of a fair subset of the samples in a mask, for choices that need not see them all."""
        positions = np.flatnonzero(among)
        groups, labels = self.cohort.groups[positions], self.cohort.labels[positions]
        return positions[
            folds.subset(groups, labels, size // len(self.cohort.folds), np.random.default_rng(0))
        ]

    @property
    def parts(self) -> list[np.ndarray]:
        """Masks of the first repeat's folds."""
        return [self.cohort.folds[0] == fold for fold in range(self.cohort.folds.max() + 1)]
