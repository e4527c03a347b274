"""Things other than the disease that give the label away, and that a model may learn in its place.

Each trait predicts each patient's class from the other patients alone, so a trait that is different for
every patient predicts nothing.
"""

import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from search.data.dataset import Dataset
from search.data.labels.folders import are_class_names
from search.data.labels.namings import known_patient
from search.data.labels.sides import sides_among
from search.data.samples import Sample

LEAST_ACCURACY = 0.65
"""Balanced, for one class against the others."""
LEAST_Z = 3.3
"""For two classes. It takes about six patients of each to reach it."""
MOST_SAMPLES = 20_000
# A value must be this much commoner on one side to count for it. Leaving a patient out tips an even value
# against their own class, which would cancel what the uneven values show.
_ODDS = 1.5
_MOST_BINS, _PATIENTS_A_BIN = 10, 8
_FORMATS = {"jpeg": "jpg", "tiff": "tif"}


@dataclass(frozen=True)
class Shortcut:
    trait: str
    label: str
    """The class that it tells best from the others."""
    accuracy: float


def find(dataset: Dataset, labels: np.ndarray, groups: np.ndarray) -> list[Shortcut]:
    """The strongest first. `labels` numbers each sample's class, and `groups` its patient, from 0."""
    chosen = _some_of_each_class(labels)
    found: dict[str, Shortcut] = {}
    for trait, values in _traits(dataset, chosen, groups):
        accuracies = _accuracies(values, labels[chosen], groups[chosen])
        best = int(accuracies.argmax())
        if accuracies[best] >= (found[trait].accuracy if trait in found else LEAST_ACCURACY):
            found[trait] = Shortcut(trait, dataset.table.classes[best], float(accuracies[best]))
    return sorted(found.values(), key=lambda shortcut: -shortcut.accuracy)


def warning(shortcuts: list[Shortcut], classes: int) -> str:
    """It names no patient, file or folder."""
    listed = ", ".join(
        f"{one.trait} ({one.accuracy:.0%}" + (f" for '{one.label}')" if classes > 2 else ")")
        for one in shortcuts
    )
    return (
        f"The label can be told without seeing the disease, from: {listed}. These are balanced accuracies on "
        "held-out patients, where chance is 50%. A model may learn such a shortcut, and then score higher "
        "here than on other data."
    )


def _some_of_each_class(labels: np.ndarray) -> np.ndarray:
    rng, present = np.random.default_rng(0), np.unique(labels)
    share = MOST_SAMPLES // len(present)
    return np.sort(np.concatenate([rng.permutation(np.flatnonzero(labels == n))[:share] for n in present]))


def _traits(dataset: Dataset, chosen: np.ndarray, groups: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each trait's values as codes from 0, for the chosen samples. A trait may be coded in several ways."""
    samples = [dataset.samples[position] for position in chosen.tolist()]
    paths = [str(sample.source) for sample in samples]
    height, width = dataset.store.shapes[dataset.rows[chosen]].astype(np.int64).T
    bins = min(max(len(np.unique(groups)) // _PATIENTS_A_BIN, 2), _MOST_BINS)

    yield "image size", np.unique(height * (width.max() + 1) + width, return_inverse=True)[1]
    yield "image size", _binned(height * width, bins)
    yield "image size", _binned(height / width, bins)
    yield "file format", _codes(map(_format, samples, paths))
    yield "modality", _codes(sample.modality for sample in samples)
    if dataset.table.patients_from:
        yield "the number of images a patient", _binned(np.bincount(groups)[groups[chosen]], bins)

    known = cache(lambda patient: known_patient(patient or "") or ("", ""))
    names = [known(sample.patient) for sample in samples]
    yield "the collection (TCGA, CPTAC or other)", _codes(naming for _, naming in names)
    # A patient from elsewhere is at a site of their own, which predicts nothing.
    sites = zip(names, groups[chosen].tolist(), strict=True)
    yield (
        "the TCGA source site",
        _codes(id_[5:7] if naming == "TCGA" else own for (id_, naming), own in sites),
    )
    if dataset.table.label_column:
        yield "the sub-folder", _codes(_sub_folders(paths, dataset))
    if dataset.table.tables:
        yield "the label table that lists the image", _codes(map(dataset.table.tables.get, paths))


def _format(sample: Sample, path: str) -> str:
    suffix = path.rpartition(".")[2].lower()
    return "dcm" if sample.is_scan else _FORMATS.get(suffix, suffix)


def _sub_folders(paths: list[str], dataset: Dataset) -> list[str]:
    """Each file's folder at the first depth that divides the data, other than into sides or classes."""
    start = len(str(dataset.root).rstrip(os.sep)) + 1
    parents = [path[start:].rpartition(os.sep)[0] for path in paths]
    split = {parent: parent.split(os.sep) for parent in set(parents)}  # noqa: PTH206
    for depth in range(max(map(len, split.values()))):
        name_of = {parent: parts[depth] if depth < len(parts) else "" for parent, parts in split.items()}
        names = set(name_of.values())
        if len(names) > 1 and len(sides_among(names)) < len(names - {""}):
            if are_class_names(names - {""}, dataset.table.classes):
                break
            return [name_of[parent] for parent in parents]
    return [""] * len(paths)


def _codes(values: Iterable[Hashable]) -> np.ndarray:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values])


def _binned(values: np.ndarray, bins: int) -> np.ndarray:
    """Quantiles. A value so common that it is the edge of a bin gets a bin to itself."""
    edges = np.quantile(values, np.arange(1, bins) / bins)
    return np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")


def _accuracies(values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each class against the rest, leaving one patient out; 0 where chance could explain it.

    A patient counts once in each of their classes, however many images they have.
    """
    classes, kinds = labels.max() + 1, values.max() + 1
    if classes == 1 or kinds == 1:
        return np.zeros(classes)
    _, member, images = np.unique(groups * classes + labels, return_inverse=True, return_counts=True)
    pairs, pair = np.unique(groups * kinds + values, return_inverse=True)
    weights, size = 1 / images[member], len(pairs) * classes
    # (pairs of a patient and a value, classes): the patient's own weight, and everybody else's.
    own = np.bincount(pair * classes + labels, weights, size).reshape(-1, classes)
    total = np.bincount(values * classes + labels, weights, kinds * classes).reshape(-1, classes)
    others = total[pairs % kinds] - own

    inside = total.sum(axis=0).clip(1e-9)
    outside = (inside.sum() - inside).clip(1e-9)
    within, without = others / inside, (others.sum(axis=1, keepdims=True) - others) / outside
    votes = np.subtract(within > _ODDS * without + 1e-9, without > _ODDS * within + 1e-9, dtype=float)
    own_rest = own.sum(axis=1, keepdims=True) - own
    gap = (votes * own).sum(axis=0) / inside - (votes * own_rest).sum(axis=0) / outside
    # Votes lie between -1 and 1, so their variance is at most 1. Where values are many, a few patients
    # predict each other and one coincidence counts twice.
    patients = np.minimum(outside, len(np.unique(groups)))
    variance = 1 + ((np.count_nonzero(total.any(axis=1)) - 2) / np.minimum(inside, patients)).clip(0, 1)
    z = gap / np.sqrt(variance * (1 / inside + 1 / patients))
    return np.where(z > np.sqrt(LEAST_Z**2 + 2 * np.log(classes / 2)), 0.5 + gap / 4, 0)
