"""From the members' probabilities to one answer: combined, calibrated and decided."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Method = Literal["vote", "mean", "weighted", "stacking"]


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.astype(float).clip(1e-12))


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def stacking_features(members: np.ndarray) -> np.ndarray:
    """(members, ..., classes) to (..., members × classes)."""
    return np.concatenate(list(log_probabilities(members).clip(-10)), axis=-1)


@dataclass(frozen=True)
class Combination:
    method: Method
    weights: list[float]
    """One a member, summing to one. Under stacking they only describe each member's influence."""
    coefficients: list[list[float]] | None = None
    """For stacking: (members × classes + 1, classes), the last row being the intercept."""

    def apply(self, members: np.ndarray) -> np.ndarray:
        """(members, ..., classes) to (..., classes)."""
        if self.coefficients is not None:
            coefficients = np.array(self.coefficients)
            return softmax(stacking_features(members) @ coefficients[:-1] + coefficients[-1])
        mean = np.tensordot(self.weights, members, axes=1)
        if self.method != "vote":
            return mean
        votes = np.eye(members.shape[-1])[members.argmax(axis=-1)].sum(axis=0)
        return (votes + mean / 2) / (len(members) + 1 / 2)  # half a vote breaks ties and overturns nothing


@dataclass(frozen=True)
class Rule:
    """Calibration, which keeps the order of the scores, and the decision that follows it."""

    sharpness: float
    shifts: list[float]
    stakes: list[float]
    """The class with the largest probability × stake is predicted."""

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * log_probabilities(probabilities) + self.shifts)

    def decide(self, calibrated: np.ndarray) -> np.ndarray:
        return (calibrated * self.stakes).argmax(axis=-1)
