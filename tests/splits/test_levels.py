import numpy as np
import pytest

from search.splits.cohort import Cohort


@pytest.mark.parametrize(
    ("slides", "patients", "claimed", "level"),
    [
        ([0, 1], [0, 1], "patient", "patient"),
        ([0, 1], [0, 1], "image", "image"),
        ([0, 1], [0, 0], "patient", "slide"),
        ([0, 0], [0, 0], "slide", "image"),
        ([-1, -1], [0, 0], "patient", "image"),
    ],
)
def test_scores_are_by_what_the_labels_belong_to_if_each_has_one_label(slides, patients, claimed, level):
    two = np.arange(2)
    assert (
        Cohort(two, two, np.array(slides), np.array(patients), two, two[None]).level_within(claimed) == level
    )
