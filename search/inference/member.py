"""One trial's networks, run as their compiled graph where that is the faster way, and else by Keras."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .compiled import Compiled
from .images import resize
from .poses import posed
from .user_code import custom_objects

if TYPE_CHECKING:
    import keras

CODE_FILE = "model.py"
FROZEN_FILE = "frozen.keras"
GRAPH_FILE = "graph.xml"
"""The average of the folds, with its weights in graph.bin. A member need not have one."""
GPU_DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))
"""Of NVIDIA, WSL and AMD. Without any, Keras need not be imported to learn that it has no GPU."""
KERAS_BATCH_PIXELS = 200_000
POSED_PIXELS = 2**24
"""Bounds the memory that resized and turned copies take."""


@dataclass(frozen=True)
class Member:
    """A network for each of a trial's folds, perhaps after a frozen part that they share."""

    folder: Path
    poses: list[int]
    """Its predictions are averaged over these."""

    @cached_property
    def frozen(self) -> "keras.Model | None":
        path = self.folder / FROZEN_FILE
        return self._load(path) if path.exists() else None

    @cached_property
    def first_fold(self) -> "keras.Model":
        return self._load(self._fold_files[0])

    @cached_property
    def folds(self) -> "list[keras.Model]":
        return [self.first_fold, *map(self._load, self._fold_files[1:])]

    @property
    def needs_keras(self) -> bool:
        return not (self.folder / GRAPH_FILE).exists() or any(map(Path.exists, GPU_DRIVERS))

    @property
    def image_size(self) -> int:
        return self._network.image_size

    def predict(self, images: np.ndarray) -> np.ndarray:
        size = max(1, POSED_PIXELS // (len(self.poses) * self.image_size**2))
        answers = []
        for start in range(0, len(images), size):
            batch = self.resized(images[start : start + size])
            probabilities = self._network(np.concatenate([posed(batch, pose) for pose in self.poses]))
            answers.append(probabilities.reshape(len(self.poses), len(batch), -1).mean(axis=0))
        return np.concatenate(answers)

    def resized(self, images: np.ndarray) -> np.ndarray:
        return np.array([resize(image, self.image_size) for image in images])

    @cached_property
    def _network(self) -> "Compiled | _Plain":
        graph = self.folder / GRAPH_FILE
        if self.needs_keras and (not graph.exists() or _keras_has_gpu()):
            return _Plain(self.frozen, self.folds)
        return Compiled(graph)

    @property
    def _fold_files(self) -> list[Path]:
        return sorted(self.folder.glob("fold-*.keras"))

    def _load(self, path: Path) -> "keras.Model":
        import keras

        code = self.folder / CODE_FILE
        return keras.saving.load_model(path, custom_objects(code) if code.exists() else None, compile=False)


class _Plain:
    """The average of the folds, on Keras's own back end and device."""

    _lock = threading.Lock()  # on JAX, a call takes the weights away from the network until it returns

    def __init__(self, frozen: "keras.Model | None", folds: "list[keras.Model]") -> None:
        import keras

        self.image_size: int = (folds[0] if frozen is None else frozen).input_shape[1]
        pixels = keras.Input((self.image_size, self.image_size, 3))
        features = pixels if frozen is None else frozen(pixels)
        average = keras.layers.Average()([fold(features) for fold in folds])
        self._run: Callable[[np.ndarray], np.ndarray] = keras.Model(pixels, average).predict_on_batch

    def __call__(self, images: np.ndarray) -> np.ndarray:
        size = max(1, KERAS_BATCH_PIXELS // self.image_size**2)
        batches = (images[start : start + size].astype(np.float32) for start in range(0, len(images), size))
        with self._lock:
            return np.concatenate([self._run(batch) for batch in batches])


def _keras_has_gpu() -> bool:
    import keras

    return "cpu" not in str(keras.ops.zeros(1).device).lower()
