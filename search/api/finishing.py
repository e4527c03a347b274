"""After the last trial: the winner is exported, scored once on the test patients, and registered."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from search.api.preparing import Prepared
from search.api.results import LevelScores
from search.data.samples import Level
from search.inference.classifier import MANIFEST, Classifier
from search.scoring.scores import Predictions, Scores, score
from search.space.recipe import Recipe
from search.splits.cohort import TEST, Cohort
from search.splits.splitting import patient_names
from search.storage import atomic, write_json
from search.tracking import packaging, registry
from search.tracking.runs import SearchRun
from search.training import records
from search.training.export import export_member
from search.trials.study import Outcome
from search.workspace import SearchFolder, Workspace

CHUNK = 1024


def finish(
    winner: Outcome,
    prepared: Prepared,
    folder: SearchFolder,
    workspace: Workspace,
    tracked: SearchRun,
    model: str,
) -> tuple[dict[Level, LevelScores], registry.Registered]:
    table, checked = prepared.split.dataset.table, prepared.checked
    values = checked.plan.complete(winner.values)
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        exported = Path(scratch, "classifier")
        folds = [folder.fold(winner.number, fold) for fold in range(len(prepared.cohort.held_out))]
        layer_packages = export_member(values, len(table.classes), folds, exported / "member-0")
        member = {
            "folder": "member-0",
            "image_size": values["image_size"],
            "weight": 1,
            "poses": Recipe.of(values).averaged_poses,
            "trial": winner.number,
        }
        _describe(exported, [member], prepared, workspace)
        levels = _score(Classifier(exported), winner.number, prepared, folder)

        headline = levels[checked.level]
        tracked.log({"best_trial": winner.number} | {f"best.{name}": value for name, value in values.items()})
        tracked.log(metrics=_flat(headline, ""))
        for level, scores in levels.items():
            tracked.log(metrics=_flat(scores, f"{level}/"))
        packaged = packaging.package(exported, table.classes, layer_packages, Path(scratch))
        tags = {"search": folder.name, "data_fingerprint": checked.data.fingerprint}
        return levels, registry.register(
            tracked, packaged, model, table.classes, _blurb(prepared, headline), tags
        )


def _describe(
    exported: Path, members: list[dict[str, Any]], prepared: Prepared, workspace: Workspace
) -> None:
    """The manifest, and keyed hashes of the patients and images that the model has met."""
    dataset, space = prepared.split.dataset, prepared.space
    manifest = {
        "classes": dataset.table.classes,
        "ordered": dataset.table.ordered,
        "level": prepared.checked.level,
        "pooling": space.pooling,
        "store_size": dataset.store.size,
        "modalities": sorted({sample.modality for sample in dataset.samples if sample.modality}),
        "synthetic_data": prepared.checked.data.synthetic,
        "data": space.data.model_dump(mode="json"),
        "tiles": space.tiles.model_dump(mode="json"),
        "members": members,
    }
    write_json(exported / MANIFEST, manifest)
    test = prepared.split.cohort.folds[0] == TEST
    names = {"patients": patient_names(dataset), "images": dataset.digests}
    met = {
        side: {kind: sorted(workspace.pseudonyms(np.unique(known[among]))) for kind, known in names.items()}
        for side, among in (("training", ~test), ("test", test))
    }
    write_json(exported / "cohort.json", {"key": workspace.pseudonyms([""])[0], **met})


def _score(
    classifier: Classifier, trial: int, prepared: Prepared, folder: SearchFolder
) -> dict[Level, LevelScores]:
    cohort, dataset = prepared.cohort, prepared.split.dataset
    pixels = np.load(dataset.store.path, mmap_mode="r")
    chunks = np.array_split(cohort.test.rows, len(cohort.test) // CHUNK + 1)
    tested = np.concatenate([classifier.predict(pixels[rows]) for rows in chunks])
    with atomic(folder.test_predictions) as scratch:
        np.save(scratch, tested)
    out_of_fold = records.out_of_fold(folder, trial, cohort.training)

    def at(level: Level, side: Cohort, probabilities: np.ndarray) -> Scores:
        predictions = Predictions.pooled(side, probabilities, level, prepared.space.pooling)
        return score(
            predictions,
            dataset.table.classes,
            dataset.table.ordered or prepared.space.metric == "quadratic_kappa",
        )

    return {
        level: LevelScores(cv=at(level, cohort.training, out_of_fold), test=at(level, cohort.test, tested))
        for level in prepared.split.cohort.levels
    }


def _flat(scores: LevelScores, prefix: str) -> dict[str, float]:
    return {
        f"{prefix}{side}_{metric}{'' if part == 'value' else f'_{part}'}": number
        for side, of_side in scores
        for metric, estimate in of_side.overall.items()
        for part, number in estimate
        if number is not None and (part == "value" or not prefix)
    }


def _blurb(prepared: Prepared, scores: LevelScores) -> str:
    checked = prepared.checked
    lines = [f"Test {checked.metric} by {checked.level}: {scores.test.overall[checked.metric]}."]
    lines += ["Trained on synthetic images."] * checked.data.synthetic
    lines += ["Patients were not separated."] * (checked.data.patients is None)
    return " ".join([*lines, "Research software, not a medical device."])
