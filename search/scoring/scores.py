"""Scores of a cohort's predictions at one level, with intervals from resampling patients."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from pydantic import BaseModel

from search.data.samples import Level
from search.inference.pooling import Pooling, pool
from search.scoring import metrics
from search.splits.cohort import Cohort
from search.splits.folds import strata

RESAMPLES = 1000
LEAST_PATIENTS = 5
"""A class with fewer gets no interval of its own."""


class Estimate(BaseModel, frozen=True):
    """A value, with its 95% interval where there is one."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f} to {self.high:.3f})")


class Scores(BaseModel, frozen=True):
    overall: dict[str, Estimate]
    classes: dict[str, dict[str, Estimate]]
    patients: dict[str, int]
    """For each class."""
    confusion: list[list[int]]
    """Rows are true classes."""


@dataclass(frozen=True)
class Predictions:
    """One row for each image, slide or patient, in each repeat."""

    labels: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray

    @classmethod
    def pooled(cls, cohort: Cohort, probabilities: np.ndarray, level: Level, pooling: Pooling) -> Self:
        """`probabilities` is (samples, classes), or (repeats, samples, classes)."""
        units = cohort.units(level)
        first = np.unique(units, return_index=True)[1]
        repeats = list(probabilities.reshape(-1, *probabilities.shape[-2:]))
        if level != "image":
            repeats = [pool(repeat, units, pooling) for repeat in repeats]
        labels, groups = (np.tile(values[first], len(repeats)) for values in (cohort.labels, cohort.groups))
        return cls(labels, np.concatenate(repeats), groups)

    def value(self, metric: str) -> float:
        measured = metrics.measure(self.labels, self.probabilities, np.ones((1, len(self.labels))))
        return float(metrics.overall(measured[metric])[0])

    def merit(self, metric: str) -> float:
        """The value, signed so that higher is better."""
        return metrics.sign(metric) * self.value(metric)

    def resamples(self) -> Iterator[np.ndarray]:
        """Blocks of (resamples, rows) weights. Patients are drawn within their class, so none is lost."""
        rng = np.random.default_rng(0)
        stratum = strata(self.groups, self.labels)
        position = np.unique(self.groups, return_inverse=True)[1]
        block = int(np.clip(2_000_000 // len(position), 1, RESAMPLES))
        for start in range(0, RESAMPLES, block):
            draws = np.empty((min(block, RESAMPLES - start), len(stratum)))
            for label in np.unique(stratum):
                size = int((stratum == label).sum())
                draws[:, stratum == label] = rng.multinomial(size, np.full(size, 1 / size), len(draws))
            yield draws[:, position]


def score(predictions: Predictions, classes: tuple[str, ...], ordered: bool) -> Scores:
    labels, probabilities = predictions.labels, predictions.probabilities
    whole = np.ones((1, len(labels)))
    blocks = [
        metrics.measure(labels, probabilities, weights) for weights in chain([whole], predictions.resamples())
    ]
    measured = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    if not ordered:
        del measured["quadratic_kappa"]
    patients = {name: len(np.unique(predictions.groups[labels == n])) for n, name in enumerate(classes)}
    return Scores(
        overall={name: _estimate(metrics.overall(values)) for name, values in measured.items()},
        classes={
            name: {
                metric: _estimate(measured[metric][: None if patients[name] >= LEAST_PATIENTS else 1, label])
                for metric in metrics.PER_CLASS
            }
            for label, name in enumerate(classes)
        },
        patients=patients,
        confusion=metrics.confusion(labels, probabilities.argmax(axis=1), len(classes), whole)[0].tolist(),
    )


def _estimate(values: np.ndarray) -> Estimate:
    """From the value itself, followed by those of the resamples."""
    if np.isnan(values[1:]).all():
        return Estimate(value=values[0])
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return Estimate(value=values[0], low=low, high=high)
