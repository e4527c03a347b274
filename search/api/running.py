"""A whole search, from a space and data to a registered model."""

import platform
import re
import time
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from search.api import preparing
from search.api.preparing import Prepared
from search.api.progress import Progress
from search.api.results import Best, Result
from search.data.dataset import DataOptions
from search.errors import InputError
from search.space.resolving import load_space
from search.space.schema import seconds
from search.splits.cohort import TEST
from search.splits.splitting import patient_names, split
from search.storage import write_csv, write_json
from search.tracking import registry, store
from search.tracking.runs import SearchRun
from search.training.records import Task
from search.trials import plan
from search.trials.conductor import Conductor
from search.trials.study import Study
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


def run(
    space: str | Path,
    data: DataOptions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    register_as: str | None = None,
    seed: int = 0,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
    started: float | None = None,
) -> Result:
    """Search, score the winner on the test patients and register it.

    `settings` overrides the space file as `--set` does, and includes `time` and `trials`. The time limit
    counts from `started`, which defaults to now.
    """
    started, data, progress = started or time.time(), data or DataOptions(), progress or Progress()
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed takes a whole number from 0 to {2**32 - 1}; got {seed}.")
    loaded = preparing.limited(load_space(space, settings or {}), data)
    if loaded.time and seconds(loaded.time) < plan.START_SECONDS + plan.FINISH_SECONDS:
        raise plan.too_short(60)
    place = Workspace(workspace)
    if name is not None:
        place.check_name(name)

    dataset = preparing.read_data(loaded, data, place, progress)
    client = store.connect()
    model = register_as or _slug(dataset.root.name, dataset.table.label_column)
    registry.check_name(client, model, dataset.table.classes)
    with place.sides() as known:
        divided = split(dataset, loaded.splits, known)
        prepared = preparing.prepare(loaded, divided, data, started)
        known.update(divided.sides)
    checked = prepared.checked

    from search.api.finishing import finish  # these two are slow to import, and bad input is refused first
    from search.trials.tuning import run_trials

    folder = place.create(name, _slug(Path(space).stem)[:90])
    progress.planned(folder.name, checked)
    tags = {
        "synthetic_data": str(checked.data.synthetic),
        "patients_separated": str(bool(checked.data.patients)),
    }
    with SearchRun(client, model, folder.name, loaded.metric, tags) as tracked:
        _record(folder, place, prepared, tracked, data, model, seed)
        study = Study(folder, loaded, seed)
        conductor = Conductor(study, checked.plan, folder, started, [tracked, progress])
        run_trials(conductor, _task(folder, place, prepared, seed), checked.plan)
        winner = conductor.winner()
        progress.say(f"Scoring trial {winner.number} on the test patients, and registering it")
        levels, registered = finish(winner, prepared, folder, place, tracked, model)

    outcomes = study.outcomes()
    result = Result(
        **dict(checked),
        name=folder.name,
        seconds=round(time.time() - started, 1),
        trials={
            state: sum(one.state == state for one in outcomes) for state in ("complete", "pruned", "failed")
        },
        failures=Counter(str(one.reason) for one in outcomes if one.state == "failed"),
        best=Best(trial=winner.number, params=checked.plan.complete(winner.values)),
        cv=levels[checked.level].cv.overall,
        test=levels[checked.level].test.overall,
        levels=levels,
        model=registered,
    )
    write_json(folder.result, result.model_dump(mode="json"))
    return result


def _slug(*words: str | None) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(filter(None, words))).strip("_.-")[:200] or "search"


def _task(folder: SearchFolder, workspace: Workspace, prepared: Prepared, seed: int) -> Task:
    space, dataset = prepared.space, prepared.split.dataset
    return Task(
        folder=folder,
        pixels=dataset.store.path,
        classes=len(dataset.table.classes),
        metric=space.metric,
        level=prepared.checked.level,
        pooling=space.pooling,
        seed=seed,
        precision=prepared.checked.plan.precision,
        cache=workspace.cache,
        cache_gb=space.cache_gb,
    )


def _record(
    folder: SearchFolder,
    workspace: Workspace,
    prepared: Prepared,
    tracked: SearchRun,
    data: DataOptions,
    model: str,
    seed: int,
) -> None:
    """Store what the search was asked to do: all of it in its folder, and what names nobody in MLflow."""
    dataset, cohort, checked = prepared.split.dataset, prepared.cohort, prepared.checked
    space = prepared.space.model_dump(mode="json", exclude_none=False)
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    tables = [str(Path(table).resolve()) for table in data.labels]
    record = {
        "space": space,
        "options": {**vars(data), "data": data.data and str(dataset.root), "labels": tables},
        "seed": seed,
        "model": model,
        "run_id": tracked.id,
        "versions": versions,
        "pixels": dataset.store.path.name,
        "ordered": dataset.table.ordered,
    }
    write_json(folder.record, record | checked.model_dump(mode="json"))
    cohort.save(folder.cohort)
    samples = [dataset.samples[position] for position in prepared.used]
    pseudonyms = workspace.pseudonyms(patient_names(dataset)[prepared.used])
    rows = (
        (str(one.source), str(one.path), one.frame, one.slide, one.patient, pseudonym, one.label, fold)
        for one, pseudonym, fold in zip(
            samples,
            pseudonyms,
            ("test" if fold == TEST else fold + 1 for fold in cohort.folds[0]),
            strict=True,
        )
    )
    write_csv(
        folder.samples, [("source", "path", "frame", "slide", "patient", "pseudonym", "label", "fold"), *rows]
    )

    tracked.client.log_dict(tracked.id, space, "space.json")
    tracked.client.log_dict(tracked.id, checked.plan.model_dump(), "plan.json")
    facts = checked.data.model_dump(include={"fingerprint", "images", "patients"})
    tracked.log(
        {"seed": seed, "metric": checked.metric, "level": checked.level, **dict(prepared.space.splits)}
        | {f"data.{name}": value for name, value in facts.items()}
        | {f"version.{name}": number for name, number in versions.items()}
    )
