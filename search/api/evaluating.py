"""Scoring a registered model on an outside cohort."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from search.api.caveats import of_scores
from search.api.models import classify, known_modalities, open_model
from search.api.progress import Progress
from search.api.results import Count, ExcludedFile, listed
from search.cache import Cache
from search.data import dataset
from search.data.dataset import DataOptions, Dataset
from search.data.samples import Found, Level, Reading
from search.errors import InputError, some
from search.promotion.overlap import Met
from search.report import figures, page
from search.scoring.reliability import Reliability, reliability
from search.scoring.scores import Estimate, Predictions, Scores, score
from search.space.overrides import reading_settings
from search.splits.splitting import unsplit
from search.storage import atomic
from search.tracking import store
from search.tracking.runs import Run
from search.workspace import Workspace

UNCHECKED = "Overlap with the model's training patients is unchecked: its workspace had another _key file."


class Evaluation(BaseModel, frozen=True):
    model: str
    name: str
    """Of the cohort's folder."""
    data: Count
    trained_on: Count | None
    """What was left out because the model trained on it; None if that could not be checked."""
    excluded: list[ExcludedFile]
    metric: str
    level: Level
    test: dict[str, Estimate]
    levels: dict[Level, Scores]
    reliability: Reliability
    caveats: list[str]
    report: str


@store.reporting_faults()
def evaluate(
    model: str,
    data: DataOptions,
    *,
    settings: Mapping[str, Any] | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
) -> Evaluation:
    """Files and labels are read as they were for training, unless `settings` says otherwise."""
    if data.data is None:
        raise InputError("Give the cohort to score with --data.")
    with Cache(place := Workspace(workspace)).using():
        return _evaluate(model, Path(data.data), data, settings or {}, place, progress or Progress())


def _evaluate(
    model: str,
    root: Path,
    data: DataOptions,
    settings: Mapping[str, Any],
    place: Workspace,
    progress: Progress,
) -> Evaluation:
    client = store.connect()
    opened = open_model(client, model)
    classifier, manifest = opened.classifier, opened.classifier.manifest
    reading = Reading(*reading_settings(manifest, settings), place.cache, progress.say)
    read = _with_classes(dataset.load(root.expanduser().resolve(), data, reading, 0), classifier.classes)

    if strangers := {sample.modality for sample in read.samples} - known_modalities(classifier):
        raise InputError(f"The model was not trained on {some(sorted(map(str, strangers)))} scans.")

    met, whole = Met(classifier.folder, place), unsplit(read)
    seen = met.trained_on(read.samples, classifier.ct_window) if met.checkable else np.zeros(len(whole), bool)
    cohort = whole.take(~seen)
    if len(np.unique(cohort.labels)) < 2:
        raise InputError(
            f"The model trained on {seen.sum():,} of the {len(whole):,} images, or on their patients. "
            "Fewer than two classes remain."
        )
    samples = [sample for sample, old in zip(read.samples, seen, strict=True) if not old]
    probabilities = classify(classifier, Found(samples))[1]
    concluded = {
        level: Predictions.pooled(cohort, probabilities, level, manifest["pooling"]).under(
            classifier.rule(level)
        )
        for level in cohort.levels
    }
    levels = {level: score(one, classifier.classes, manifest["ordered"]) for level, one in concluded.items()}
    level = max(levels, key=lambda one: one == manifest["level"])  # by image if the cohort lacks that level

    notes = of_scores(levels[level], read.table.patients_from) + [UNCHECKED] * (not met.checkable)
    if met.checkable and not (met.patients_known and read.table.patients_from):
        notes.append("Without patient IDs on both sides, overlap was checked by identical images only.")
    if reused := met.tested_on(samples):
        place.count_test_use(reused)
        notes.append(
            f"{len(reused):,} of the patients were in the model's own test set, and are not new evidence."
        )
    if seen.any():
        notes.append(
            "A patient with a training patient's ID counts as trained on; give another cohort IDs of its own."
        )
    label = f"{opened.version.name}-v{opened.version.version}-{datetime.now():%Y%m%d-%H%M%S}"
    evaluation = Evaluation(
        model=f"models:/{opened.version.name}/{opened.version.version}",
        name=read.root.name,
        data=Count.of(whole, ~seen),
        trained_on=Count.of(whole, seen) if met.checkable else None,
        excluded=listed(read.table.excluded),
        metric=manifest["metric"],
        level=level,
        test=levels[level].overall,
        levels=levels,
        reliability=reliability(levels[level], manifest["positive"]),
        caveats=notes,
        report=str(place.path / "_evaluations" / f"{label}.html"),
    )
    charts = figures.of_classes(concluded[level], classifier.classes, manifest["positive"])
    report = page.render("evaluation.html", evaluation=evaluation, charts=charts)
    with atomic(Path(evaluation.report)) as scratch:
        scratch.write_text(report, encoding="utf-8")
    tracked = Run(client, opened.version.name, f"evaluation {label}", {})
    metrics = {f"outside_{name}": estimate.value for name, estimate in evaluation.test.items()}
    tracked.log({"model": evaluation.model, "data.fingerprint": read.fingerprint}, metrics)
    client.log_text(tracked.id, report, "report.html")
    client.set_terminated(tracked.id)
    return evaluation


def _with_classes(read: Dataset, classes: tuple[str, ...]) -> Dataset:
    """The data under the model's spelling and order of classes."""
    spelling = {name.casefold(): name for name in classes}
    if unknown := [name for name in read.table.classes if name.casefold() not in spelling]:
        raise InputError(
            f"The model does not know the classes {some(unknown)}; it has {some(classes, 10)}. Rename with "
            f"--set 'merge={{{classes[0]}: [{unknown[0]}]}}', or leave out with --set 'drop=[{unknown[0]}]'."
        )
    samples = [replace(sample, label=spelling[str(sample.label).casefold()]) for sample in read.samples]
    return replace(read, table=replace(read.table, samples=samples, classes=classes))
