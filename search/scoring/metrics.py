"""Every metric, computed for many weightings of the same predictions at once.

A bootstrap resample is a weighting, so a thousand of them cost a few matrix products. Each function gives
one value a weighting; those that are averaged over classes give (weightings, classes).
"""

import numpy as np
import scipy

CALIBRATION_BINS = 10


def sign(metric: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if metric == "log_loss" else 1


def measure(
    labels: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    only: str | None = None,
) -> dict[str, np.ndarray]:
    """`weights` is (weightings, samples). A metric is NaN where it needs a class that has no weight."""
    of_probabilities = {"roc_auc": roc_auc, "log_loss": log_loss, "calibration_error": calibration_error}
    with np.errstate(invalid="ignore", divide="ignore"):
        measured = {
            name: function(labels, probabilities, weights)
            for name, function in of_probabilities.items()
            if only in (None, name)
        }
        if only not in measured:
            measured |= from_confusion(confusion(labels, predicted, probabilities.shape[1], weights))
    return measured


def overall(values: np.ndarray) -> np.ndarray:
    """The macro average over the classes that are present, for a metric that has a value for each."""
    return np.ma.masked_invalid(values).mean(axis=1).filled(np.nan) if values.ndim == 2 else values


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray) -> np.ndarray:
    """(weightings, true class, predicted class)."""
    return _binned(weights, np.ones(len(labels)), labels * classes + predicted, classes**2).reshape(
        -1, classes, classes
    )


def from_confusion(matrices: np.ndarray) -> dict[str, np.ndarray]:
    shares = matrices / matrices.sum(axis=(1, 2), keepdims=True)
    hits = np.einsum("wcc->wc", shares)
    actual, predicted = shares.sum(axis=2), shares.sum(axis=1)
    by_chance = actual[:, :, None] * predicted[:, None, :]
    accuracy, chance = hits.sum(axis=1), np.einsum("wcc->w", by_chance)
    spread = np.sqrt(((1 - (actual**2).sum(axis=1)) * (1 - (predicted**2).sum(axis=1))).clip(0))
    present = np.where(actual > 0, 1, np.nan)
    steps = np.arange(shares.shape[1])
    half = 0.5 / matrices.sum(axis=(1, 2))[:, None]  # added to each cell, so that a perfect model has a ratio
    right = (hits + half) * (1 - actual - predicted + hits + half)
    penalty = (steps[:, None] - steps) ** 2
    return {
        "accuracy": accuracy,
        "balanced_accuracy": overall(hits / actual),
        "precision": present * _ratio_or_zero(hits, predicted),
        "recall": hits / actual,
        "specificity": present * (1 - (predicted - hits) / (1 - actual)),
        "f1": present * 2 * hits / (actual + predicted),
        "mcc": _ratio_or_zero(accuracy - chance, spread),
        "dor": present * right / ((actual - hits + half) * (predicted - hits + half)),
        "kappa": (accuracy - chance) / (1 - chance),
        "quadratic_kappa": 1 - (shares * penalty).sum(axis=(1, 2)) / (by_chance * penalty).sum(axis=(1, 2)),
    }


def roc_auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One class against the rest: the chance that it is ranked above another, a tie counting half."""
    areas = []
    for label, scores in enumerate(probabilities.T):
        others = np.flatnonzero(labels != label)
        others = others[np.argsort(scores[others])]
        below = np.pad(weights[:, others].cumsum(axis=1), ((0, 0), (1, 0)))
        own = np.flatnonzero(labels == label)
        left, right = (np.searchsorted(scores[others], scores[own], side) for side in ("left", "right"))
        wins = np.einsum("ws,ws->w", weights[:, own], below[:, left] + below[:, right]) / 2
        areas.append(wins / (weights[:, own].sum(axis=1) * below[:, -1]))
    return np.stack(areas, axis=1)


def log_loss(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-7)) / weights.sum(axis=1)


def calibration_error(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each class, the mean gap between its probability and its frequency, in bins of that probability."""
    gaps = [
        np.abs(_binned(weights, scores - (labels == label), probability_bins(scores), CALIBRATION_BINS)).sum(
            axis=1
        )
        for label, scores in enumerate(probabilities.T)
    ]
    return np.stack(gaps, axis=1) / weights.sum(axis=1, keepdims=True)


def probability_bins(scores: np.ndarray) -> np.ndarray:
    return (scores * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)


def _binned(weights: np.ndarray, values: np.ndarray, bins: np.ndarray, count: int) -> np.ndarray:
    """(weightings, bins) weighted sums of the samples' values."""
    return weights @ scipy.sparse.csr_array((values, (np.arange(len(bins)), bins)), shape=(len(bins), count))


def _ratio_or_zero(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-7)
