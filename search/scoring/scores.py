"""Scores of a cohort's predictions at one level, with intervals from resampling patients."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from search.data.samples import Level
from search.inference.combining import Rule
from search.inference.pooling import Pooling, pool
from search.scoring import metrics
from search.scoring.intervals import interval
from search.splits.cohort import Cohort
from search.splits.folds import strata

LEAST_PATIENTS = 5
"""A class with fewer gets no interval of its own."""
BLOCK_VALUES = 2_000_000

Measured = dict[str, np.ndarray]
"""For each metric, a value for each resample, or one for each resample and class."""


class Estimate(BaseModel, frozen=True):
    """A value, with its 95% interval where there is one."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        digits = 3 if abs(self.value) < 10 else 0
        interval = "" if self.low is None else f" ({self.low:.{digits}f} to {self.high:.{digits}f})"
        return f"{self.value:.{digits}f}{interval}"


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
    decided: np.ndarray | None = None
    """The predicted classes, where a rule chose them rather than the largest probability."""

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

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) if self.decided is None else self.decided

    def under(self, rule: Rule) -> Self:
        calibrated = rule.calibrate(self.probabilities)
        return replace(self, probabilities=calibrated, decided=rule.decide(calibrated))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(
            self.labels[rows], self.probabilities[rows], self.groups[rows], self.predicted[rows]
        )

    def replaced(self, mask: np.ndarray, other: "Predictions") -> Self:
        """With another model's predictions in these rows."""
        probabilities = np.where(mask[:, None], other.probabilities, self.probabilities)
        return replace(
            self, probabilities=probabilities, decided=np.where(mask, other.predicted, self.predicted)
        )

    def reordered(self, columns: list[int]) -> Self:
        """For labels that number the classes differently: class n is this model's `columns[n]`."""
        return replace(
            self, probabilities=self.probabilities[:, columns], decided=np.argsort(columns)[self.predicted]
        )

    def values(self, metric: str, weights: np.ndarray) -> np.ndarray:
        """For each row of (weightings, rows) weights."""
        return metrics.overall(
            metrics.measure(self.labels, self.probabilities, self.predicted, weights, metric)[metric]
        )

    def value(self, metric: str) -> float:
        return float(self.values(metric, np.ones((1, len(self.labels))))[0])

    def merit(self, metric: str) -> float:
        """The value, signed so that higher is better."""
        return metrics.sign(metric) * self.value(metric)

    def resampled(self, draws: np.ndarray) -> Measured:
        """Every metric, for (resamples, patients) counts in the order of `np.unique(groups)`."""
        position, predicted = np.unique(self.groups, return_inverse=True)[1], self.predicted
        blocks = np.array_split(draws, min(len(draws), 1 + len(draws) * len(position) // BLOCK_VALUES))
        return joined(
            [
                metrics.measure(self.labels, self.probabilities, predicted, block.astype(float)[:, position])
                for block in blocks
            ]
        )


def joined(blocks: list[Measured]) -> Measured:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def draw_patients(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(resamples, patients) counts. Patients are drawn within their class, so that no class is lost."""
    rng = np.random.default_rng(0)
    stratum = strata(groups, labels)
    draws = np.empty((int(np.clip(20_000_000 // len(groups), 200, 1000)), len(stratum)), np.uint8)
    for label in np.unique(stratum):
        size = int((stratum == label).sum())
        draws[:, stratum == label] = rng.multinomial(size, np.full(size, 1 / size), len(draws))
    return draws


def score(predictions: Predictions, classes: tuple[str, ...], ordered: bool) -> Scores:
    resampled = predictions.resampled(draw_patients(predictions.groups, predictions.labels))
    return _scores(predictions, resampled, classes, ordered, corrected=False)


def corrected_score(
    predictions: Predictions, resampled: Measured, classes: tuple[str, ...], ordered: bool
) -> Scores:
    """Values are the centres of the given resamples; only the confusion matrix is uncorrected."""
    whole = np.isfinite(resampled["recall"]).all(axis=1)  # without a rare class, a resample would be too easy
    return _scores(
        predictions,
        {name: values[whole] for name, values in resampled.items()},
        classes,
        ordered,
        corrected=True,
    )


def _scores(
    predictions: Predictions, resampled: Measured, classes: tuple[str, ...], ordered: bool, corrected: bool
) -> Scores:
    labels, groups, once = predictions.labels, predictions.groups, np.ones((1, len(predictions.labels)))
    plain = metrics.measure(labels, predictions.probabilities, predictions.predicted, once)
    names = [name for name in plain if ordered or name != "quadratic_kappa"]
    patients = {n: len(np.unique(groups[labels == n])) for n in range(len(classes))}
    present = [n for n, count in patients.items() if count]

    def estimate(metric: str, label: int | None = None) -> Estimate:
        """Of one class, or overall."""
        [value], values = (
            metrics.overall(one) if label is None else one[:, label]
            for one in (plain[metric], resampled[metric])
        )
        if not len(values := values[np.isfinite(values)]):
            return Estimate(value=value)
        if corrected:
            value = np.median(values) if metric == "dor" else values.mean()
        if label is not None and patients[label] < LEAST_PATIENTS:
            return Estimate(value=value)
        counts = [patients[n] for n in (present if label is None else [label])]
        low, high = interval(metric, value, values, counts, sum(patients.values()))
        return Estimate(value=value, low=low, high=high)

    return Scores(
        overall={name: estimate(name) for name in names},
        classes={
            classes[n]: {name: estimate(name, n) for name in names if plain[name].ndim == 2} for n in present
        },
        patients={classes[n]: count for n, count in patients.items()},
        confusion=metrics.confusion(labels, predictions.predicted, len(classes), once)[0].tolist(),
    )
