"""95% intervals from resamples, widened where there are too few patients for resampling to tell."""

from collections.abc import Sequence

import numpy as np

FEW_PATIENTS = 20


def interval(
    metric: str, value: float, resampled: np.ndarray, patients: Sequence[int], total: int
) -> tuple[float | None, float | None]:
    """`patients` counts those of each class that the value is about, out of `total`."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    varied = not np.isclose(low, high)
    if metric == "roc_auc" and (min(patients) < FEW_PATIENTS or not varied):
        margins = np.array([_auc_margins(value, count, max(total - count, 1)) for count in patients])
        # The errors of several classes partly cancel in their mean, but each pair is compared twice.
        below, above = np.sqrt((margins**2).mean(axis=0) / max(1, len(patients) / 2))
        return min(low, value - below), max(high, value + above)
    if varied:
        return low, high
    if metric == "dor" or not np.isclose(low, 1):
        return None, None
    # Resampling a faultless result finds no fault, so this is the exact bound for that many successes.
    least = 0.025 ** (1 / min(patients))
    return 2 * least - 1 if metric in ("mcc", "kappa", "quadratic_kappa") else least, 1


def _auc_margins(auc: float, first: int, second: int) -> tuple[float, float]:
    """How far below and above it the truth may lie, by Hanley and McNeil's variance (Newcombe, 2006)."""
    truth = np.linspace(0, 1, 2001)
    spread = 1 + ((first + second) / 2 - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
    error = np.sqrt(truth * (1 - truth) * spread / (first * second))
    plausible = truth[np.abs(auc - truth) <= 1.96 * error + 5e-4]
    return auc - plausible[0], plausible[-1] - auc
