"""Stratified folds of whole groups, and fair subsets of samples."""

import numpy as np

ATTEMPTS = 20


def strata(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group in `np.unique(groups)`, its rarest class: the one a split could most easily lose."""
    names, position = np.unique(groups, return_inverse=True)
    present = np.zeros((len(names), labels.max() + 1), bool)
    present[position, labels] = True
    return np.where(present, present.sum(axis=0), np.inf).argmin(axis=1)


def assign(groups: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The fold of each sample. Groups of mixed class can leave a fold without a class: see `lacking`."""
    stratum = strata(groups, labels)
    position = np.unique(groups, return_inverse=True)[1]
    for _ in range(ATTEMPTS):
        fold = dealt(stratum, count, int(rng.integers(2**31)))
        if not lacking(fold[position], labels):
            break
    return fold[position]


def dealt(stratum: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The folds of scikit-learn's shuffled StratifiedKFold, which takes a second to import."""
    random = np.random.RandomState(seed)
    fold, done = np.empty(len(stratum), int), 0
    for value in dict.fromkeys(stratum.tolist()):
        members = np.flatnonzero(stratum == value)
        fold[members] = random.permutation(np.sort(np.arange(done, done + len(members)) % count))
        done += len(members)
    return fold


def lacking(folds: np.ndarray, labels: np.ndarray) -> list[int]:
    """The classes that are absent from some fold."""
    return [
        int(label) for label in np.unique(labels) if len(np.unique(folds[labels == label])) <= folds.max()
    ]


def rank_within(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample's place, from 0, in a shuffle of its unit."""
    order = np.lexsort((rng.random(len(units)), units))
    ranks = np.empty(len(units), int)
    ranks[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    return ranks


def subset(groups: np.ndarray, kinds: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Sorted positions of about `size` samples, taken evenly from the groups, with some of every kind."""
    even = np.lexsort((rng.random(len(groups)), rank_within(groups, rng)))[:size]
    return np.union1d(even, np.flatnonzero(rank_within(kinds, rng) < 5))
