"""Setting test patients aside, so that each stays on one side in every search of a workspace."""

from collections.abc import Mapping

import numpy as np

from search.splits.folds import strata
from search.storage import digest


def choose_test(
    names: np.ndarray,
    groups: np.ndarray,
    labels: np.ndarray,
    known: Mapping[str, str],
    share: float,
    seed: int,
) -> np.ndarray:
    """A mask of the test samples, given the name of each sample's patient and the sides already known.

    Newcomers follow their group if it has a side; the others fill each class up to its share.
    """
    earlier = np.array([known.get(name, "") for name in names.tolist()])
    _, first, position = np.unique(groups, return_index=True, return_inverse=True)
    placed = np.bincount(position, earlier != "") > 0
    tested = np.bincount(position, earlier == "test") > 0
    stratum = strata(groups, labels)
    for label in np.unique(stratum):
        members = stratum == label
        wanted = max(1, round(share * members.sum())) - tested[members].sum()
        free = np.flatnonzero(members & ~placed)
        tested[sorted(free, key=lambda group: digest(seed, str(names[first[group]])))[: max(0, wanted)]] = (
            True
        )
    return np.where(earlier == "", tested[position], earlier == "test")
