"""What a search was asked to do and what came of it: all of it in its folder, what names nobody in MLflow."""

import platform
import time
import uuid
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from search.api.preparing import Prepared, Request
from search.api.results import LevelScores, Result
from search.api.sources import code_digests
from search.api.stored import stored_options
from search.data import inventory
from search.phrases import settings
from search.splits.cohort import TEST
from search.splits.splitting import Split, patient_names
from search.storage import write_csv, write_json
from search.tracking.runs import SearchRun
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder, Workspace

LIBRARIES = (
    "oncosearch",
    "keras",
    "tensorflow",
    "keras-tuner",
    "ray",
    "optuna",
    "imbalanced-learn",
    "mlflow",
)
COLUMNS = ("source", "path", "frame", "slide", "patient", "pseudonym", "label", "fold")


def record(folder: SearchFolder, request: Request, prepared: Prepared, choices: Mapping[str, Any]) -> None:
    """`choices` holds the `seed`, the `model`'s name and the `study_url`."""
    dataset = prepared.split.dataset
    entries = {
        "id": uuid.uuid4().hex,
        "space": prepared.space.model_dump(mode="json"),
        "options": stored_options(request.data),
        "sources": [source.folder.name for source in request.sources],
        "started": time.time(),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "code": code_digests(prepared.space),
        "pixels": dataset.store.path.name,
    }
    write_json(folder.record, {**entries, **choices, **prepared.checked.model_dump(mode="json")})
    prepared.cohort.save(folder.cohort)
    inventory.save(dataset, folder.inventory)
    write_samples(folder.samples, prepared.split, prepared.used, request.workspace)


def log_request(tracked: SearchRun, search: StoredSearch) -> None:
    stored = search.record
    tracked.client.log_dict(tracked.id, stored["space"], "space.json")
    tracked.client.log_dict(tracked.id, stored["plan"], "plan.json")
    tracked.log(
        {name: stored[name] for name in ("seed", "metric", "level")}
        | dict(search.space.splits)
        | {f"data.{name}": stored["data"][name] for name in ("fingerprint", "images", "patients")}
        | {f"version.{name}": number for name, number in stored["versions"].items()}
    )


def log_result(tracked: SearchRun, result: Result) -> None:
    """The winner goes into tags: MLflow lets no parameter change, and extending a search may change it."""
    tags = {
        "best_trial": result.best.name,
        "best_params": settings(result.best.params),
        "ensemble": result.ensemble if result.ensemble and result.ensemble.registered else "none",
    }
    metrics = _flat(result.levels[result.level])
    for level, scores in result.levels.items():
        metrics |= {
            f"{level}/{name}": value for name, value in _flat(scores).items() if result.metric in name
        }
    tracked.log(metrics=metrics, tags=tags)


def write_samples(path: Path, divided: Split, used: np.ndarray, workspace: Workspace) -> None:
    samples = (divided.dataset.samples[position] for position in used)
    pseudonyms = workspace.pseudonyms(patient_names(divided.dataset)[used])
    folds = ("test" if fold == TEST else fold + 1 for fold in divided.cohort.folds[0, used])
    rows = (
        (str(one.source), str(one.path), one.frame, one.slide, one.patient, pseudonym, one.label, fold)
        for one, pseudonym, fold in zip(samples, pseudonyms, folds, strict=True)
    )
    write_csv(path, [COLUMNS, *rows])


def _flat(scores: LevelScores) -> dict[str, float]:
    """`test_roc_auc`, `test_roc_auc_low` and so on."""
    return {
        f"{side}_{metric}{'' if part == 'value' else f'_{part}'}": number
        for side, of_side in scores
        for metric, estimate in of_side.overall.items()
        for part, number in estimate
        if number is not None
    }
