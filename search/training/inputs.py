"""What the trained part of a network is fed: pixels, or the cached activations of its frozen part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from search.inference.images import resize
from search.inference.poses import posed
from search.space.recipe import Augmentation
from search.training.augmentation import augment


class Inputs(Protocol):
    """Float32 batches, for positions of samples in the cohort."""

    def plain(self, positions: np.ndarray, view: int = 0) -> np.ndarray:
        """In the pose that has this place among those allowed."""

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Augmented blends of pairs of samples."""

    def describe(self, positions: np.ndarray) -> np.ndarray:
        """Short vectors that are close for similar samples."""


@dataclass(frozen=True)
class Pixels:
    store: np.ndarray
    rows: np.ndarray
    size: int
    augmentation: Augmentation

    def plain(self, positions: np.ndarray, view: int = 0) -> np.ndarray:
        return posed(self._resized(positions, self.size), self.augmentation.allowed_poses[view])

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return augment(_blended(self.plain, parents, blend), self.augmentation, rng)

    def describe(self, positions: np.ndarray) -> np.ndarray:
        return self._resized(positions, 8).reshape(len(positions), -1)

    def _resized(self, positions: np.ndarray, size: int) -> np.ndarray:
        return np.array([resize(self.store[row], size) for row in self.rows[positions]], np.float32)


@dataclass(frozen=True)
class Activations:
    views: Sequence[np.ndarray]
    """The poses that predictions are averaged over, then any random augmentations."""

    def plain(self, positions: np.ndarray, view: int = 0) -> np.ndarray:
        return self.views[view][positions].astype(np.float32)

    def varied(self, parents: np.ndarray, blend: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        def any_view(positions: np.ndarray) -> np.ndarray:
            views = rng.integers(len(self.views), size=len(positions))
            return np.array([self.views[v][p] for v, p in zip(views, positions, strict=True)], np.float32)

        return _blended(any_view, parents, blend)

    def describe(self, positions: np.ndarray) -> np.ndarray:
        view = self.views[0]
        return np.array(
            [view[p].reshape(-1, view.shape[-1]).mean(axis=0, dtype=np.float32) for p in positions]
        )


def _blended(fetch: Callable[[np.ndarray], np.ndarray], parents: np.ndarray, blend: np.ndarray) -> np.ndarray:
    batch = fetch(parents[:, 0])
    if len(mixed := np.flatnonzero(blend)):
        share = blend[mixed].reshape(-1, *[1] * (batch.ndim - 1))
        batch[mixed] += share * (fetch(parents[mixed, 1]) - batch[mixed])
    return batch
