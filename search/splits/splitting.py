"""From a data set to a cohort whose splits are known to be sound."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from search.data.copies import components
from search.data.dataset import Dataset
from search.data.samples import Sample
from search.errors import InputError, some
from search.space.schema import SplitSettings
from search.splits import folds
from search.splits.cohort import TEST, UNKNOWN, Cohort
from search.splits.sides import choose_test


class TooFewPatients(InputError):
    """The data was read, but a class is too small to be split."""


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    """Less the samples that the split had to leave out; in the cohort's order."""
    cohort: Cohort
    sides: dict[str, str]
    """`training` or `test` for each patient."""
    own_test: bool
    notes: tuple[str, ...]


def split(dataset: Dataset, settings: SplitSettings, known: Mapping[str, str]) -> Split:
    """`known` holds the sides that earlier searches gave to patients."""
    dataset = dataset.without(_unsafe_validation(dataset))
    whole, names = unsplit(dataset), patient_names(dataset)
    test = np.array([sample.side == "test" for sample in dataset.samples], bool)
    if own_test := bool(test.any()):
        _refuse_shared_patients(dataset, names, test)
    else:
        _require(dataset, whole, settings.folds + 1, settings, "in all")
        test = choose_test(names, whole.groups, whole.labels, known, settings.test_share, settings.split_seed)

    crossing = ~test & np.isin(dataset.copies, dataset.copies[test])
    if crossing.any():
        dataset = dataset.without(dict.fromkeys(np.flatnonzero(crossing).tolist(), "a copy of a test image"))
        whole, names, test = unsplit(dataset), names[~crossing], test[~crossing]
    _require(dataset, whole.take(~test), settings.folds, settings, "outside the test set")
    _require_tested(dataset, whole.take(test), own_test)

    tested = dict(zip(names.tolist(), test.tolist(), strict=True))
    sides = {name: "test" if is_tested else "training" for name, is_tested in tested.items()}
    moved = sum(known.get(name, side) != side for name, side in sides.items())
    notes = [f"Your folders put {moved:,} patients on another side than earlier searches did."] * (moved > 0)
    return Split(dataset, _with_folds(dataset, whole, test, settings), sides, own_test, tuple(notes))


def unsplit(dataset: Dataset) -> Cohort:
    """With every sample in the test set."""
    slides = _codes([None if sample.is_scan else sample.slide for sample in dataset.samples])
    patients = _codes([sample.patient for sample in dataset.samples])
    return Cohort(
        dataset.rows, _labels(dataset), slides, patients, _groups(dataset), np.full((1, len(patients)), TEST)
    )


def patient_key(sample: Sample) -> str | None:
    return sample.patient and sample.patient.casefold()


def patient_names(dataset: Dataset) -> np.ndarray:
    """Each sample's patient; without patients, an image is known by its content."""
    return np.array(_names(dataset))


def _names(dataset: Dataset) -> list[str]:
    entries, digests = zip(dataset.samples, dataset.rows.tolist(), strict=True), dataset.store.digests
    return [patient_key(sample) or str(digests[row]) for sample, row in entries]


def _codes(names: Sequence[str | None]) -> np.ndarray:
    """Integers that are equal where the names are, and UNKNOWN for None."""
    known = sorted(name for name in set(names) if name is not None)
    code = {None: UNKNOWN} | {name: number for number, name in enumerate(known)}
    return np.array([code[name] for name in names], int)


def _labels(dataset: Dataset) -> np.ndarray:
    number = {name: position for position, name in enumerate(dataset.table.classes)}
    return np.array([number[str(sample.label)] for sample in dataset.samples], int)


def _groups(dataset: Dataset) -> np.ndarray:
    """Samples are bound together by a patient, a slide or series, or being copies."""
    slides = _codes([sample.slide for sample in dataset.samples])
    patients = _codes(_names(dataset))
    links = []
    for bond in (dataset.copies, slides):
        _, first, position = np.unique(bond, return_index=True, return_inverse=True)
        links.append(np.stack([patients, patients[first][position]], axis=1)[bond >= 0])
    return components(patients.max() + 1, np.concatenate(links))[patients]


def _with_folds(dataset: Dataset, whole: Cohort, test: np.ndarray, settings: SplitSettings) -> Cohort:
    labels, groups = whole.labels, whole.groups
    rng = np.random.default_rng(settings.split_seed)
    assigned = np.full((settings.repeats, len(labels)), TEST)
    for repeat in assigned:
        repeat[~test] = folds.assign(groups[~test], labels[~test], settings.folds, rng)
        if missing := folds.lacking(repeat[~test], labels[~test]):
            names = some(f"'{dataset.table.classes[label]}'" for label in missing)
            raise InputError(
                f"No split by patient puts {names} in every fold. Use fewer, with --set folds=N."
            )
    return replace(whole, folds=assigned)


def _unsafe_validation(dataset: Dataset) -> dict[int, str]:
    """A validation folder joins the folds, unless nothing shows that it was not cut from training images."""
    reason = "in the validation folder, which cannot be told apart from training without patient IDs"
    samples = enumerate(dataset.samples)
    return {row: reason for row, sample in samples if sample.side == "validation" and not sample.patient}


def _refuse_shared_patients(dataset: Dataset, names: np.ndarray, test: np.ndarray) -> None:
    both = np.isin(names, np.intersect1d(names[test], names[~test]))
    samples = (dataset.samples[position] for position in np.flatnonzero(both))
    if shared := sorted({owner for sample in samples if (owner := sample.patient)}):
        raise InputError(
            f"The test folder shares {len(shared):,} patients with training: {some(shared, 20)}. "
            "Move each patient's images to one side, or merge the folders and let the search set test "
            "patients aside."
        )


def _require(dataset: Dataset, among: Cohort, least: int, settings: SplitSettings, where: str) -> None:
    labels, groups = among.labels, among.groups
    counts = {name: len(np.unique(groups[labels == n])) for n, name in enumerate(dataset.table.classes)}
    if few := {name: count for name, count in counts.items() if count < least}:
        unit = "patients" if dataset.table.patients_from else "distinct images"
        possible = settings.folds - least + min(few.values())
        fewer = f"use fewer folds (--set folds={possible}), " if possible >= 2 else ""
        first = next(iter(few))
        have = some(f"{name!r} has {count}" for name, count in few.items())
        test = " and one to test on" if least > settings.folds else ""
        causes = Counter(file.reason for file in dataset.table.excluded).most_common(3)
        raise TooFewPatients(
            f"Too few {unit} {where}: {have}, and each class needs {least}: one for each of {settings.folds} "
            f"folds{test}. Add {unit}, {fewer}leave the class out (--set 'drop=[{first}]') or join it to "
            f"another (--set 'merge={{NEW: [{first}, OTHER]}}')."
            + "".join(f"\n  Left out, {reason}: {count:,}" for reason, count in causes)
        )


def _require_tested(dataset: Dataset, test: Cohort, own_test: bool) -> None:
    tested = set(test.labels.tolist())
    if missing := [repr(name) for label, name in enumerate(dataset.table.classes) if label not in tested]:
        advice = (
            "Add some to the test folder."
            if own_test
            else "Earlier searches in this workspace trained on patients with all of their IDs. "
            "Use another --workspace, as you should for another cohort that reuses IDs."
        )
        raise InputError(f"There are no test patients of class {some(missing)}. {advice}")
