"""A whole search, from a space and data to a registered model."""

import math
import re
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from search.api import preparing, recording
from search.api.card import card
from search.api.caveats import caveats
from search.api.preparing import Prepared
from search.api.progress import Progress
from search.api.results import Result
from search.api.sources import inherit
from search.data.dataset import DataOptions
from search.errors import InputError
from search.inference import SCORES
from search.scoring.reliability import reliability
from search.space.resolving import load_space
from search.space.schema import seconds
from search.splits.splitting import split
from search.storage import write_json
from search.tracking import registry, store
from search.tracking.runs import SearchRun
from search.training.records import Task
from search.trials import plan, planning
from search.trials.conductor import Conductor
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder, Workspace


def run(
    space: str | Path,
    data: DataOptions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    sources: Sequence[str] = (),
    name: str | None = None,
    register_as: str | None = None,
    seed: int = 0,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
    started: float | None = None,
) -> Result:
    """Search, score the winner on the test patients and register it.

    `settings` overrides the space file as `--set` does, and includes `time` and `trials`. `sources` names
    earlier searches whose trials compete too. The time limit counts from `started`, which defaults to now.
    """
    started, progress = started or time.time(), progress or Progress()
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed takes a whole number from 0 to {2**32 - 1}; got {seed}.")
    loaded = load_space(space, settings or {})
    if loaded.time and seconds(loaded.time) < plan.START_SECONDS + plan.CLOSING_SECONDS:
        raise planning.too_short(60)
    place = Workspace(workspace)
    if name is not None:
        place.check_name(name)
    earlier = [StoredSearch(place.find(source)) for source in dict.fromkeys(sources)]
    loaded, data = inherit(loaded, data or DataOptions(), earlier)
    client = store.connect()

    dataset = preparing.read_data(loaded, data, place, progress)
    model = register_as or _slug(dataset.root.name, dataset.table.label_column)
    registry.check_name(client, model, dataset.table.classes)
    with place.sides() as known:
        divided = split(dataset, loaded.splits, known)
        prepared = preparing.prepare(loaded, divided, data, earlier, started)
        known.update(divided.sides)
    checked = prepared.checked

    folder = place.create(name, _slug(Path(space).stem)[:90])
    progress.planned(folder.name, checked)
    tags = {
        "synthetic_data": str(checked.data.synthetic),
        "patients_from": checked.data.patients_from or "none",
    }
    with SearchRun(client, model, folder.name, loaded.metric, tags) as tracked:
        recording.record(folder, place, prepared, tracked, data, model, seed)
        search = StoredSearch(folder)
        if loaded.model:
            from search.trials.tuning import run_trials  # Ray is slow to import

            conductor = Conductor(search.study, checked.plan, folder, started, [tracked, progress])
            run_trials(conductor, _task(folder, place, prepared, seed), checked.plan)
        progress.say("Choosing the model, scoring it on the test set and registering it")
        return _finish(prepared, [search, *earlier], place, tracked, started)


def _finish(
    prepared: Prepared,
    searches: Sequence[StoredSearch],
    workspace: Workspace,
    tracked: SearchRun,
    started: float,
) -> Result:
    from search.api import reporting  # these import Keras, which loading the space has done quietly
    from search.api.finishing import Finisher
    from search.inference.classifier import Classifier
    from search.tracking import packaging

    search, checked, classes = searches[0], prepared.checked, prepared.aim.classes
    trials = [trial for one in searches for trial in one.trials()]
    finisher = Finisher(
        prepared, search, trials, started + (1 + plan.GRACE) * (checked.plan.seconds or math.inf)
    )
    with tempfile.TemporaryDirectory(dir=search.folder.path) as scratch:
        exported = Path(scratch, "classifier")
        layer_packages = finisher.export(exported, workspace)
        classifier = Classifier(exported)
        tested = finisher.test(classifier)
        levels = finisher.scores(tested)
        headline, notes = (
            levels[checked.level],
            caveats(checked, levels[checked.level].test, prepared.space.decision),
        )
        write_json(exported / SCORES, headline.model_dump(mode="json"))
        uses = workspace.count_test_use(search.folder.test_pseudonyms())
        version = registry.register(
            tracked,
            packaging.package(exported, classes, layer_packages, Path(scratch)),
            search.record["model"],
            classes,
            description=card(checked, headline, notes, uses, tracked),
            tags={
                "search": search.folder.name,
                "data_fingerprint": checked.data.fingerprint,
                "test_uses": str(uses),
            },
        )
        states = Counter(trial.outcome.state for trial in trials)
        result = Result(
            **dict(checked),
            name=search.folder.name,
            seconds=time.time() - started,
            report=str(search.folder.report),
            trials={state: states[state] for state in ("complete", "pruned", "failed")},
            failures=Counter(
                str(trial.outcome.reason) for trial in trials if trial.outcome.state == "failed"
            ),
            best=finisher.best(),
            ensemble=finisher.ensemble(),
            cv=headline.cv.overall,
            test=headline.test.overall,
            levels=levels,
            reliability=reliability(headline.test, checked.positive),
            caveats=notes,
            model=version,
        )
        recording.log_result(tracked, result)
        write_json(search.folder.result, result.model_dump(mode="json"))  # in case drawing the report fails
        reporting.publish(result, finisher, classifier, tested, tracked)
    result = result.model_copy(update={"seconds": round(time.time() - started, 1)})
    write_json(search.folder.result, result.model_dump(mode="json"))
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
        limits=space.limits,
    )
