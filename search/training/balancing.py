"""What a fold trains on: its own samples, evened out between classes by weights or by SMOTE."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.decomposition import PCA

NEIGHBOURS = 5
COMPONENTS = 16
BLOCK = 1000
"""Neighbours are sought among this many samples of a class at a time, which keeps the time linear."""


@dataclass(frozen=True)
class Examples:
    """Each is a blend of two samples of one class, made when its batch is. A real one is both its parents."""

    parents: np.ndarray
    """(examples, 2) positions of samples."""
    blend: np.ndarray
    """The share of the second parent."""
    weights: np.ndarray
    """In the loss."""

    def __len__(self) -> int:
        return len(self.parents)

    @classmethod
    def real(cls, positions: np.ndarray, weights: np.ndarray | None = None) -> Self:
        ones = np.ones(len(positions), np.float32)
        return cls(np.stack([positions, positions], axis=1), 0 * ones, ones if weights is None else weights)


def balanced(
    method: str,
    positions: np.ndarray,
    labels: np.ndarray,
    describe: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> Examples:
    """Examples made from the samples at `positions`, which have `labels`, and from no others.

    `describe` gives short float vectors for positions; SMOTE finds neighbours among those.
    """
    counts = np.bincount(labels)
    if method == "class_weights":
        return Examples.real(positions, (counts.mean() / counts[labels]).astype(np.float32))
    parts = [Examples.real(positions)]
    for label in np.flatnonzero(counts) if method == "smote" else ():
        members = rng.permutation(positions[labels == label])
        blocks = np.array_split(members, -(-len(members) // BLOCK))
        shares = np.array_split(np.arange(counts.max() - len(members)), len(blocks))
        for block, share in zip(blocks, shares, strict=True):
            if len(share):
                parts.append(_smote(block, describe(block), len(share), rng))
    return Examples(
        *(np.concatenate(arrays) for arrays in zip(*(vars(p).values() for p in parts), strict=True))
    )


def _smote(positions: np.ndarray, features: np.ndarray, wanted: int, rng: np.random.Generator) -> Examples:
    count = len(positions)
    if count == 1:
        return Examples.real(positions.repeat(wanted))
    seed = int(rng.integers(2**31))
    with np.errstate(invalid="ignore"):  # identical samples leave no variance to explain
        features = PCA(min(COMPONENTS, *features.shape), random_state=seed).fit_transform(features)
    # SMOTE interpolates an appended identity matrix too, which spells out each result's parents and their
    # shares. It also wants a second class, which the last row provides.
    marked = sparse.hstack([np.pad(features, ((0, 1), (0, 0))), sparse.eye(count + 1)], format="csr")
    smote = SMOTE(
        sampling_strategy={0: count + wanted}, k_neighbors=min(NEIGHBOURS, count - 1), random_state=seed
    )
    marks = smote.fit_resample(marked, [0] * count + [1])[0][count + 1 :, features.shape[1] :]
    first, last = marks.indptr[:-1], marks.indptr[1:] - 1
    parents = positions[np.stack([marks.indices[first], marks.indices[last]], axis=1)]
    return Examples(parents, marks.data[last].astype(np.float32), np.ones(wanted, np.float32))
