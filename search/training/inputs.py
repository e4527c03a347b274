"""What the trained part of a network is fed: pixels, or the cached activations of its frozen part."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from keras import ops

from search.inference.images import resize
from search.space.recipe import Augmentation
from search.training.augmentation import Batch, augment, in_pose

PRIVATE_BYTES = 2e8
"""A worker keeps resized images up to this size. More are resized from the shared store for each batch."""
UPLOAD = 512
"""Samples go to the device this many at a time, so that the worker never holds them all."""


class Inputs(Protocol):
    """Float32 batches, for positions of samples in the cohort."""

    def plain(self, positions: np.ndarray, view: int = 0) -> Batch:
        """In the pose that has this place among those allowed."""

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> Batch:
        """Augmented blends of pairs of samples."""

    def describe(self, positions: np.ndarray) -> np.ndarray:
        """Short vectors that are close for similar samples."""


@dataclass(frozen=True)
class Pixels:
    store: np.ndarray
    rows: np.ndarray
    size: int
    augmentation: Augmentation
    device_bytes: float = 0
    """All images are kept on the device if they fit in this."""

    def plain(self, positions: np.ndarray, view: int = 0) -> Batch:
        return in_pose(self._upright(positions), self.augmentation.allowed_poses[view])

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> Batch:
        return augment(_blended(self._upright, parents, blend), self.augmentation, rng)

    def describe(self, positions: np.ndarray) -> np.ndarray:
        return self._resized(positions, 8).reshape(len(positions), -1).astype(np.float32)

    @cached_property
    def kept(self) -> Batch | None:
        needed = 3 * self.size**2 * len(self.rows)
        if needed <= self.device_bytes:
            return _on_device(self._resized(part, self.size) for part in _parts(len(self.rows)))
        return self._resized(np.arange(len(self.rows)), self.size) if needed <= PRIVATE_BYTES else None

    def _upright(self, positions: np.ndarray) -> Batch:
        if self.kept is None:
            return self._resized(positions, self.size).astype(np.float32)
        return _take(self.kept, positions)

    def _resized(self, positions: np.ndarray, size: int) -> np.ndarray:
        images = (resize(self.store[row], size) for row in self.rows[positions])
        return np.fromiter(images, (np.uint8, (size, size, 3)), len(positions))


@dataclass(frozen=True)
class Activations:
    views: Sequence[np.ndarray]
    """The poses that predictions are averaged over, then any random augmentations."""
    device_bytes: float = 0

    def plain(self, positions: np.ndarray, view: int = 0) -> Batch:
        return self._of(np.full(len(positions), view), positions)

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> Batch:
        def any_view(positions: np.ndarray) -> Batch:
            return self._of(rng.integers(len(self.views), size=len(positions)), positions)

        return _blended(any_view, parents, blend)

    def describe(self, positions: np.ndarray) -> np.ndarray:
        view = self.views[0]
        return np.array(
            [view[p].reshape(-1, view.shape[-1]).mean(axis=0, dtype=np.float32) for p in positions]
        )

    @cached_property
    def kept(self) -> Batch | None:
        fits = sum(view.nbytes for view in self.views) <= self.device_bytes
        return _on_device(view[part] for view in self.views for part in _parts(len(view))) if fits else None

    def _of(self, views: np.ndarray, positions: np.ndarray) -> Batch:
        if self.kept is None:
            return np.array([self.views[v][p] for v, p in zip(views, positions, strict=True)], np.float32)
        return _take(self.kept, views * len(self.views[0]) + positions)


def _parts(count: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), count // UPLOAD + 1)


def _on_device(parts: Iterable[np.ndarray]) -> Batch:
    return ops.concatenate([ops.convert_to_tensor(part) for part in parts])


def _take(kept: Batch, positions: np.ndarray) -> Batch:
    if isinstance(kept, np.ndarray):
        return kept[positions].astype(np.float32)
    return ops.cast(ops.take(kept, positions, axis=0), "float32")


def _blended(fetch: Callable[[np.ndarray], Batch], parents: np.ndarray, blend: np.ndarray) -> Batch:
    batch = fetch(parents[:, 0])
    if not blend.any():
        return batch
    share = blend.astype(np.float32).reshape(-1, *[1] * (len(batch.shape) - 1))
    return batch + (fetch(parents[:, 1]) - batch) * share
