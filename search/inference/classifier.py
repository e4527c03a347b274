"""A registered model's folder, and predicting with it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from . import MANIFEST
from .combining import Combination, Rule
from .images import resize
from .pooling import Level
from .poses import posed
from .user_code import custom_objects

CODE_FILE = "model.py"
FROZEN_FILE = "frozen.keras"
BATCH_PIXELS = 200_000


@dataclass(frozen=True)
class Member:
    """One trial: a network for each of its folds, perhaps after a frozen part that they share."""

    folder: Path
    poses: list[int]
    """Its predictions are averaged over these."""

    @cached_property
    def frozen(self) -> keras.Model | None:
        path = self.folder / FROZEN_FILE
        return self._load(path) if path.exists() else None

    @cached_property
    def folds(self) -> list[keras.Model]:
        return [self._load(path) for path in sorted(self.folder.glob("fold-*.keras"))]

    @property
    def image_size(self) -> int:
        return (self.folds[0] if self.frozen is None else self.frozen).input_shape[1]

    @cached_property
    def _average(self) -> keras.Model:
        pixels = keras.Input((self.image_size, self.image_size, 3))
        features = pixels if self.frozen is None else self.frozen(pixels)
        return keras.Model(pixels, keras.layers.Average()([fold(features) for fold in self.folds]))

    def predict(self, images: np.ndarray) -> np.ndarray:
        size = max(1, BATCH_PIXELS // self.image_size**2)
        batches = (self.resized(images[start : start + size]) for start in range(0, len(images), size))
        run = self._average.predict_on_batch
        return np.concatenate(
            [np.mean([run(posed(batch, pose)) for pose in self.poses], axis=0) for batch in batches]
        )

    def _load(self, path: Path) -> keras.Model:
        code = self.folder / CODE_FILE
        return keras.saving.load_model(path, custom_objects(code) if code.exists() else None, compile=False)

    def resized(self, images: np.ndarray) -> np.ndarray:
        return np.array([resize(image, self.image_size) for image in images], np.float32)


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
