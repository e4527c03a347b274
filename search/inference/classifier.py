"""A registered model's folder, and predicting with it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from . import MANIFEST
from .combining import Combination, Rule
from .member import Member
from .pooling import Level


class Classifier:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        self.classes: tuple[str, ...] = tuple(self.manifest["classes"])
        self.store_size: int = self.manifest["store_size"]
        self.ct_window: str = self.manifest["data"]["ct_window"]
        self.members = [Member(folder / one["folder"], one["poses"]) for one in self.manifest["members"]]
        self.combination = Combination(**self.manifest["combination"])

    def predict(self, images: np.ndarray) -> np.ndarray:
        """(n, classes) uncalibrated probabilities for uint8 images at `store_size`, as in training."""
        return self.combination.apply(np.stack([member.predict(images) for member in self.members]))

    def rule(self, level: Level) -> Rule:
        """For probabilities pooled to this level. Training may have had labels for images only."""
        rules = self.manifest["rules"]
        return Rule(**rules.get(level, rules["image"]))

    def columns(self, probabilities: np.ndarray, level: Level) -> dict[str, np.ndarray]:
        """The answer as users see it: `prediction`, then the calibrated `p_<class>` for each class."""
        calibrated = self.rule(level).calibrate(probabilities)
        named = {f"p_{name}": column for name, column in zip(self.classes, calibrated.T, strict=True)}
        return {"prediction": np.array(self.classes)[self.rule(level).decide(calibrated)], **named}
