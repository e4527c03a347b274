"""What a search was asked to do and what came of it: all of it in its folder, what names nobody in MLflow."""

import platform
import time
from importlib.metadata import version
from pathlib import Path

from search.api.preparing import Prepared
from search.api.results import LevelScores, Result
from search.api.sources import code_digests
from search.data.dataset import DataOptions
from search.splits.cohort import TEST
from search.splits.splitting import patient_names
from search.storage import write_csv, write_json
from search.tracking.runs import SearchRun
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


def record(
    folder: SearchFolder,
    workspace: Workspace,
    prepared: Prepared,
    tracked: SearchRun,
    data: DataOptions,
    model: str,
    seed: int,
) -> None:
    dataset, checked = prepared.split.dataset, prepared.checked
    space = prepared.space.model_dump(mode="json")
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    tables = [str(Path(table).resolve()) for table in data.labels]
    request = {
        "space": space,
        "options": {**vars(data), "data": data.data and str(dataset.root), "labels": tables},
        "started": time.time(),
        "seed": seed,
        "model": model,
        "run_id": tracked.id,
        "versions": versions,
        "code": code_digests(prepared.space),
        "pixels": dataset.store.path.name,
    }
    write_json(folder.record, request | checked.model_dump(mode="json"))
    prepared.cohort.save(folder.cohort)
    _write_samples(folder.samples, prepared, workspace)

    tracked.client.log_dict(tracked.id, space, "space.json")
    tracked.client.log_dict(tracked.id, checked.plan.model_dump(), "plan.json")
    facts = checked.data.model_dump(include={"fingerprint", "images", "patients"})
    tracked.log(
        {"seed": seed, "metric": checked.metric, "level": checked.level, **dict(prepared.space.splits)}
        | {f"data.{name}": value for name, value in facts.items()}
        | {f"version.{name}": number for name, number in versions.items()}
    )


def log_result(tracked: SearchRun, result: Result) -> None:
    params = {"best_trial": result.best.name} | {
        f"best.{name}": value for name, value in result.best.params.items()
    }
    if result.ensemble and result.ensemble.registered:
        params["ensemble"] = str(result.ensemble)
    metrics = _flat(result.levels[result.level])
    for level, scores in result.levels.items():
        metrics |= {
            f"{level}/{name}": value for name, value in _flat(scores).items() if result.metric in name
        }
    tracked.log(params, metrics)


def _write_samples(path: Path, prepared: Prepared, workspace: Workspace) -> None:
    dataset = prepared.split.dataset
    samples = (dataset.samples[position] for position in prepared.used)
    pseudonyms = workspace.pseudonyms(patient_names(dataset)[prepared.used])
    folds = ("test" if fold == TEST else fold + 1 for fold in prepared.cohort.folds[0])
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
