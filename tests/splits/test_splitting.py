import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from patches import load, save, texture, write_patients
from search.errors import InputError
from search.space.schema import SplitSettings
from search.splits import folds
from search.splits.splitting import split
from search.workspace import Workspace


def fold_by_name(divided):
    return {
        one.path.name: fold
        for one, fold in zip(divided.dataset.samples, divided.cohort.folds[0], strict=True)
    }


def tested(divided):
    return {name for name, side in divided.sides.items() if side == "test"}


tested.__test__ = False


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_and_no_copy_crosses_a_split(tmp_path, seed):
    root = write_patients(tmp_path / "data", {"a": 20, "b": 10})
    for patient in range(0, 16, 2):
        save(root / "a" / f"p{patient + 1}_copy.jpg", np.rot90(texture([patient, 0]))[::-1])
    divided = split(load(root), SplitSettings(repeats=3, split_seed=seed), {})
    names = np.array([sample.path.name for sample in divided.dataset.samples])
    assert len(names) == 68
    for repeat in divided.cohort.folds:
        for patient in range(30):
            assert len(set(repeat[np.char.startswith(names, f"p{patient}_")])) == 1
        for patient in range(0, 16, 2):
            assert repeat[names == f"p{patient}_0.png"] == repeat[names == f"p{patient + 1}_copy.jpg"]
    assert len({tuple(repeat) for repeat in divided.cohort.folds}) == 3


def test_without_patients_copies_still_stay_together(tmp_path):
    root = write_patients(tmp_path / "data", {"a": 15, "b": 15}, images=1)
    for patient in range(15):
        save(root / "a" / f"flip{patient}.png", texture([patient, 0])[::-1])
    fold = fold_by_name(split(load(root, "none"), SplitSettings(), {}))
    assert [fold[f"flip{n}.png"] for n in range(15)] == [fold[f"p{n}_0.png"] for n in range(15)]


def test_a_fifth_of_each_class_is_set_aside(tmp_path):
    cohort = split(load(write_patients(tmp_path / "data", {"a": 30, "b": 8}, 1)), SplitSettings(), {}).cohort
    assert np.bincount(cohort.test.labels).tolist() == [6, 2]


def test_patients_keep_their_side_when_data_is_added_and_the_seed_changes(tmp_path):
    root, workspace = write_patients(tmp_path / "data", {"a": 10, "b": 10}), Workspace(tmp_path / "searches")
    with workspace.sides() as known:
        first = split(load(root), SplitSettings(), known)
        known.update(first.sides)
    write_patients(root, {"a": 10, "b": 10}, first=20)
    with workspace.sides() as known:
        second = split(load(root), SplitSettings(split_seed=7), known)
    assert first.sides.items() <= second.sides.items()
    assert len(tested(second)) == 8
    assert tested(split(load(root), SplitSettings(split_seed=7), {})) != tested(second)


def test_a_new_copy_of_a_test_image_is_kept_out_of_training(tmp_path):
    root = write_patients(tmp_path / "data", {"a": 10, "b": 10})
    known = {f"p{n}": "test" if n in (0, 10) else "training" for n in range(20)}
    save(root / "a/p1_copy.png", texture([0, 0])[::-1])
    divided = split(load(root), SplitSettings(), known)
    assert divided.sides == known
    assert [(file.path.name, file.reason) for file in divided.dataset.table.excluded] == [
        ("p1_copy.png", "a copy of a test image")
    ]


def test_the_users_test_folder_is_the_test_set(tmp_path):
    folders = {"Training/a": 4, "Training/b": 4, "Validation/a": 1, "Test/a": 1, "Test/b": 1}
    root = write_patients(tmp_path / "data", folders)
    divided = split(load(root), SplitSettings(), {})
    assert tested(divided) == {"p9", "p10"}
    assert divided.sides["p8"] == "training"
    anonymous = split(load(root, "none"), SplitSettings(), {})
    assert {file.path.name for file in anonymous.dataset.table.excluded} == {"p8_0.png", "p8_1.png"}


def test_a_test_folder_that_shares_patients_is_refused_naming_them(tmp_path):
    root = write_patients(tmp_path / "data", {"train/a": 4, "train/b": 4, "test/a": 1, "test/b": 1})
    save(root / "test/a/p2_9.png", texture(100))
    with pytest.raises(InputError, match=r"(?i)shares 1 patient.* P2\b"):
        split(load(root), SplitSettings(), {})


def test_a_class_with_too_few_patients_is_named_with_what_to_do(tmp_path):
    dataset = load(write_patients(tmp_path / "data", {"common": 10, "rare": 3}))
    with pytest.raises(InputError, match=r"'rare' has 3.*needs 4.*folds=2.*drop=\[rare\]"):
        split(dataset, SplitSettings(), {})
    assert split(dataset, SplitSettings(folds=2), {}).cohort.folds.max() == 1


@given(st.lists(st.integers(5, 12), min_size=2, max_size=4), st.integers(2, 5), st.integers(0, 1000))
def test_every_fold_has_every_class(sizes, count, seed):
    rng = np.random.default_rng(seed)
    own = np.repeat(range(len(sizes)), sizes)
    groups = np.repeat(range(len(own)), rng.integers(1, 30, len(own)))
    fold = folds.assign(groups, own[groups], count, rng)
    assert len(set(zip(fold, own[groups], strict=True))) == count * len(sizes)


def test_a_subset_takes_from_large_patients_first_and_keeps_rare_kinds():
    groups = np.repeat([0, 1, 2], [1000, 10, 10])
    kinds = (np.arange(1020) == 500).astype(int)
    chosen = folds.subset(groups, kinds, 100, np.random.default_rng(0))
    assert np.bincount(groups[chosen])[1:].tolist() == [10, 10]
    assert 500 in chosen
    assert 100 <= len(chosen) <= 106


@given(st.lists(st.integers(0, 4), max_size=60), st.integers(2, 5), st.integers(0, 2**31 - 1))
@settings(deadline=None)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_folds_are_scikit_learns(some, count, seed):
    stratum = np.array([*some, *[2] * count])
    dealt = folds.dealt(stratum, count, seed)
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    for number, (_, held_out) in enumerate(splitter.split(stratum, stratum)):
        assert np.flatnonzero(dealt == number).tolist() == held_out.tolist()


def test_ranks_within_units_are_those_of_pandas():
    units = np.random.default_rng(0).integers(-1, 30, 500)
    expected = pd.Series(np.random.default_rng(1).random(500)).groupby(units).rank(method="first") - 1
    assert folds.rank_within(units, np.random.default_rng(1)).tolist() == expected.tolist()
