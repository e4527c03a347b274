"""95% intervals from resamples, widened where there are too few patients for resampling to tell."""

import numpy as np

FEW_PATIENTS = 20


def interval(
    metric: str, value: float, resampled: np.ndarray, patients: int, others: int
) -> tuple[float | None, float | None]:
    """`patients` are those of the class, or of the smallest class, and `others` the rest."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    varied = not np.isclose(low, high)
    if metric == "roc_auc" and (patients < FEW_PATIENTS or not varied):
        least, most = _auc_bounds(value, patients, max(others, 1))
        return min(low, least), max(high, most)
    if varied:
        return low, high
    if metric == "dor" or not np.isclose(low, 1):
        return None, None
    # Resampling a faultless result finds no fault, so this is the exact bound for that many successes.
    least = 0.025 ** (1 / patients)
    return 2 * least - 1 if metric in ("mcc", "kappa", "quadratic_kappa") else least, 1


def _auc_bounds(auc: float, first: int, second: int) -> tuple[float, float]:
    """The true AUCs under which this one is no surprise, by Hanley and McNeil's variance (Newcombe, 2006)."""
    truth = np.linspace(0, 1, 2001)
    spread = 1 + ((first + second) / 2 - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
    plausible = truth[
        np.abs(auc - truth) <= 1.96 * np.sqrt(truth * (1 - truth) * spread / (first * second)) + 5e-4
    ]
    return plausible[0], plausible[-1]
