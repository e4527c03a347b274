"""Labels from the folders that images lie in."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from search.data.labels.entries import Entry, usable
from search.data.labels.namings import known_patient, patient_id
from search.data.labels.spelling import class_key, shown
from search.data.labels.stages import grade_rank, stage
from search.errors import InputError, some
from search.walking import CLUTTER, walk

_MANY = 20
_PATIENT_NAME = re.compile(r"(?i)(?:patient|subject|case|pat|pt|sub|id)[-_ ]?\d+.*|.*\d{3}(?!x).*")
_CLASS_NAME = re.compile(
    r"(?i)[01]|(?:class|grade|stage|gleason).*|.*(?:tumou?r|cancer|normal|benign|malignant|positive|negative)"
)
_NOT_A_CLASS = re.compile(
    r"(?i)(?:image|img|mask|label|seg|segmentation|slide|tile|scan|series|study|visit|se|st|s)s?[-_ ]?\d*"
    r"|t[12]\w*|flair|dwi|adc|ct|mri?|pet|dicom|left|right|axial|coronal|sagittal|pre|post|\d+x|[\d._-]{4,}"
)
_TABLE_ADVICE = "Give the labels in a table with --labels, or put the images in one folder for each class."


def label_by_folder(
    entries: list[Entry], root: Path, side_depth: int | None, take_patients: bool
) -> list[str]:
    """Sets labels, and with `take_patients` the patients of a patient/class/file layout. Returns notes."""
    entries = usable(entries)
    below = _below_sides(entries, side_depth)
    for entry in entries:
        if not below[entry]:
            entry.reason = "not in a class folder"
    entries = usable(entries)
    if not entries:
        raise InputError(f"The images in {root} are not in class folders. {_TABLE_ADVICE}")

    tops: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        tops[below[entry][0]].append(entry)
    parents: dict[str, set[str]] = defaultdict(set)
    for folders in {below[entry] for entry in entries}:
        parents[shown(folders[1]).casefold() if len(folders) > 1 else ""].add(folders[0])

    if len(tops) == 1 and len(parents) > 1:
        inner = root.joinpath(*entries[0].folders[: entries[0].folders.index(next(iter(tops))) + 1])
        raise InputError(
            f"All images are in one folder, so there is only one class. If the classes are the folders "
            f"inside it ({some(sorted(filter(None, parents)))}), give --data '{inner}'. {_TABLE_ADVICE}"
        )
    if not _are_patients(tops):
        _refuse_classes_further_down(tops, parents)
        for entry in entries:
            entry.label = below[entry][0]
        empty = _empty_beside(root, tops)
        return [f"These folders are empty, and so are not classes: {some(empty)}."] if empty else []

    if not _are_classes(parents) or entries[0].is_scan:
        raise InputError(
            f"The {len(tops):,} folders in {root} ({some(tops, 3)}) look like patients, not classes. "
            + _TABLE_ADVICE
        )
    for name, inside in tops.items():
        patient = patient_id(name)
        for entry in inside:
            entry.label = below[entry][1]
            if take_patients and entry.patient is None:
                entry.patient, entry.patient_from = patient, "folder names"
    return ["The folders were read as patient/class/file."]


def are_class_names(folders: Collection[str], classes: Collection[str]) -> bool:
    """Whether these folders sort the images by diagnosis, though the labels come from a table."""
    keys = set(map(class_key, classes))
    return len(folders) <= max(_MANY, 2 * len(classes)) and len(folders) / 2 < sum(
        bool(class_key(name) in keys or _CLASS_NAME.fullmatch(name) or stage(name) or grade_rank(name, None))
        for name in folders
    )


def _empty_beside(root: Path, tops: dict[str, list[Entry]]) -> list[str]:
    """The names of folders beside the class folders that hold no file, as after a failed copy."""
    holders = {inside[0].folders[: inside[0].folders.index(name)] for name, inside in tops.items()}
    return sorted(
        {
            folder.name
            for holder in holders
            for folder in root.joinpath(*holder).glob("[!.]*/")
            if folder.name not in tops
            and folder.name.lower() not in CLUTTER
            and not any(walk(folder, lambda path, reason: None))
        }
    )


def _below_sides(entries: list[Entry], depth: int | None) -> dict[Entry, tuple[str, ...]]:
    """Each entry's folders, less its side's folder and any folders that wrap all the sides."""
    if depth is None:
        return {entry: entry.folders for entry in entries}
    wrapped = len({entry.folders[:depth] for entry in entries}) == 1
    start = depth if wrapped else 0
    return {
        entry: entry.folders[start:depth] + entry.folders[depth + (entry.side is not None) :]
        for entry in entries
    }


def _are_patients(tops: dict[str, list[Entry]]) -> bool:
    names = [name for name in tops if not _CLASS_NAME.fullmatch(name.strip())]
    if len(names) <= len(tops) / 2:
        return False
    patients = {name: {entry.patient for entry in inside} for name, inside in tops.items()}
    if all(len(ids) == 1 and None not in ids for ids in patients.values()):
        # A --patient pattern that picks the folder, or IDs that change with the folder and never within it.
        named = all(str(*ids) in patient_id(name) for name, ids in patients.items())
        if named or len(tops) > 5:
            return True
    elif all(len(ids - {None}) > 1 for ids in patients.values()):
        return False
    like_ids = sum(bool(known_patient(name) or _PATIENT_NAME.fullmatch(name)) for name in names)
    numbered = sum(any(letter.isdigit() for letter in name) for name in names)
    return like_ids > len(tops) / 2 or numbered > max(_MANY, len(tops) / 2)


def _are_classes(parents: dict[str, set[str]]) -> bool:
    """Whether the folders inside patients' folders are a few names that recur and could be classes."""
    recurring = sum(len(patients) > 1 for patients in parents.values())
    return (
        2 <= len(parents) <= _MANY
        and recurring > len(parents) / 2
        and all(name and not _NOT_A_CLASS.fullmatch(name) for name in parents)
    )


def _refuse_classes_further_down(tops: dict[str, list[Entry]], parents: dict[str, set[str]]) -> None:
    inner = _are_classes(parents) and all(_CLASS_NAME.fullmatch(name) for name in parents)
    if inner and not any(_CLASS_NAME.fullmatch(name.strip()) for name in tops):
        raise InputError(
            f"The classes could be the outer folders ({some(tops, 3)}) or the folders inside them "
            f"({some(sorted(parents))}). If the outer ones are patients, say so with --patient '^([^/]+)/'. "
            "Otherwise give the labels in a table with --labels."
        )
