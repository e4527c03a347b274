"""Fitting calibration and the decision rule to out-of-fold predictions."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from search.data.labels.spelling import class_key
from search.data.labels.stages import sounds_healthy
from search.errors import InputError, nearest
from search.inference.combining import Rule, log_probabilities, softmax
from search.scoring.scores import Predictions
from search.space.choosing import DecisionSettings

ROWS = 20_000


@dataclass(frozen=True)
class Aim:
    """What the model is for."""

    metric: str
    classes: tuple[str, ...]
    ordered: bool = False
    positive: int | None = None
    """Of two classes, the one to detect."""
    least_recall: float | None = None
    least_specificity: float | None = None


def aim(metric: str, settings: DecisionSettings, classes: tuple[str, ...], ordered: bool) -> Aim:
    ordered = ordered or metric == "quadratic_kappa"
    if len(classes) > 2:
        if settings != DecisionSettings():
            raise InputError(f"The 'decision' settings are for two classes, and there are {len(classes)}.")
        return Aim(metric, classes, ordered)
    names = [class_key(name) for name in classes]
    if settings.positive is None:
        positive = 0 if sounds_healthy(classes[1]) and not sounds_healthy(classes[0]) else 1
    elif class_key(settings.positive) in names:
        positive = names.index(class_key(settings.positive))
    else:
        raise InputError(
            f"'decision.positive': no class is '{settings.positive}'. {nearest(settings.positive, classes)}"
        )
    return Aim(metric, classes, ordered, positive, settings.least_recall, settings.least_specificity)


def fit_rule(predictions: Predictions, wanted: Aim) -> Rule:
    rule = _calibration(predictions)
    calibrated = rule.calibrate(predictions.probabilities)
    if wanted.positive is not None and (wanted.least_recall or wanted.least_specificity):
        threshold = _threshold(calibrated[:, wanted.positive], predictions.labels == wanted.positive, wanted)
        return replace(
            rule, stakes=[1 - threshold if label == wanted.positive else threshold for label in (0, 1)]
        )
    # Dividing by prevalence gives the best balanced accuracy, and leaving it alone the best accuracy. Other
    # metrics peak in between, and a handful of steps is too few to overfit.
    prevalence = np.bincount(predictions.labels) / len(predictions.labels)
    balanced = wanted.metric in ("roc_auc", "log_loss", "balanced_accuracy", "recall")
    rules = [
        replace(rule, stakes=(prevalence**-power).tolist())
        for power in ((1,) if balanced else (0, 0.25, 0.5, 0.75, 1))
    ]
    return (
        max(rules, key=lambda one: predictions.under(one).merit(wanted.metric))
        if len(rules) > 1
        else rules[0]
    )


def _calibration(predictions: Predictions) -> Rule:
    """Temperature scaling with a shift for each class, which undoes what balancing did to the prevalence."""
    rows = np.random.default_rng(0).permutation(len(predictions.labels))[:ROWS]
    logs, labels = log_probabilities(predictions.probabilities[rows]), predictions.labels[rows]
    classes = logs.shape[1]
    # As in Platt scaling, softened targets keep a few well-separated patients from implying certainty.
    doubt = (1 / (np.bincount(labels, minlength=classes) + 2))[labels, None]
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = softmax(parameters[0] * logs + parameters[1:])
        error = (fitted - targets) / len(logs)
        value = -(targets * np.log(fitted.clip(1e-300))).sum() / len(logs)
        return value, np.r_[(error * logs).sum(), error.sum(axis=0)]

    bounds = [(0.05, 20), *[(None, None)] * classes]
    sharpness, *shifts = scipy.optimize.minimize(
        loss, np.r_[1, np.zeros(classes)], jac=True, bounds=bounds
    ).x.tolist()
    return Rule(sharpness, shifts, [1] * classes)


def _threshold(scores: np.ndarray, positive: np.ndarray, wanted: Aim) -> float:
    """Just beyond the score that leaves the asked share on the right side, counting one unseen patient in."""
    if wanted.least_recall:
        ranked, share, nudge = np.sort(scores[positive])[::-1], wanted.least_recall, -1e-9
    else:
        ranked, share, nudge = np.sort(scores[~positive]), wanted.least_specificity or 0, 1e-9
    return float(ranked[min(len(ranked), int(np.ceil(share * (len(ranked) + 1)))) - 1]) + nudge
