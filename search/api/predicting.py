"""Using a registered model on new files, through the readers and preprocessing that trained it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from search.api.models import classify, known_modalities, open_model
from search.api.progress import Progress
from search.cache import Cache
from search.data.dataset import no_images
from search.data.finding import find
from search.data.labels import identify
from search.data.samples import Excluded, Found, Level, Reading, Sample
from search.errors import some
from search.inference.classifier import Classifier
from search.inference.pooling import pool
from search.space.overrides import reading_settings
from search.tracking import store
from search.workspace import Workspace


@dataclass(frozen=True)
class Predicted:
    table: pd.DataFrame
    """Columns: `path`, `prediction`, `p_<class>` for each class, and `patient` if rows are patients."""
    excluded: list[Excluded]


@store.reporting_faults()
def predict(
    model: str,
    paths: Sequence[str | Path],
    *,
    level: Level | None = None,
    patient: str | None = None,
    settings: Mapping[str, Any] | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
) -> Predicted:
    """One row for each image, each slide, and each patient of DICOM scans, unless `level` says otherwise.

    `settings` changes how files are read, as `--set` does; `patient` is a pattern, for `level="patient"`.
    """
    classifier = open_model(store.connect(), model).classifier
    with read(classifier, paths, settings or {}, workspace, progress or Progress()) as found:
        samples, probabilities = classify(classifier, found)
    if not samples:
        raise no_images(some(paths), found.excluded)

    samples = identify(samples, patient, need_patients=level == "patient")
    table = pd.DataFrame({"sample": samples, "level": [level or _own_level(sample) for sample in samples]})
    answers, here = [], str(Path.cwd())
    for row_level in table["level"].unique():
        rows = table[table["level"] == row_level]
        units, _ = pd.factorize(pd.Series([_unit(sample, row_level) for sample in rows["sample"]]))
        members = rows["sample"].groupby(units).agg(list)
        pooled = pool(probabilities[rows.index], units, classifier.manifest["pooling"])
        names = [_path(unit, level, here) for unit in members]
        columns = {"path": names, **classifier.columns(pooled, row_level)}
        patients = {"patient": [unit[0].patient for unit in members]} if row_level == "patient" else {}
        answers.append(pd.DataFrame(columns | patients))
    return Predicted(pd.concat(answers, ignore_index=True).fillna({"patient": ""}), found.excluded)


@contextmanager
def read(
    classifier: Classifier,
    paths: Sequence[str | Path],
    settings: Mapping[str, Any],
    workspace: str | Path,
    progress: Progress,
) -> Iterator[Found]:
    """The samples that the model can judge. Their tiles stay in the cache while the block runs."""
    data, tiles = reading_settings(classifier.manifest, settings)
    files = [Path(os.path.normpath(Path.cwd() / path)) for path in paths]
    with Cache(place := Workspace(workspace)).using():
        found = find(files, Reading(data, tiles, place.cache, progress.say))
        known = known_modalities(classifier)
        strangers = {one.source: one.modality for one in found.samples if one.modality not in known}
        refused = [
            Excluded(file, f"the model was not trained on {kind} scans") for file, kind in strangers.items()
        ]
        yield Found([one for one in found.samples if one.modality in known], found.excluded + refused)


def _own_level(sample: Sample) -> Level:
    return "slide" if sample.modality == "SM" else "patient" if sample.modality else "image"


def _unit(sample: Sample, level: Level) -> str:
    pooled = {"image": None, "slide": sample.slide, "patient": sample.patient or sample.slide}[level]
    return pooled or f"{sample.path}\n{sample.frame}"


def _path(samples: list[Sample], level: Level | None, here: str) -> str:
    """The user's file, or the deepest folder that holds them all; relative to `here` if in it."""
    if len(samples) == 1:
        path = str(samples[0].path if level == "image" else samples[0].source)
    else:
        path = os.path.commonpath({sample.source for sample in samples})
    return "." if path == here else path.removeprefix(here.rstrip(os.sep) + os.sep)
