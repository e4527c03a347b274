"""The end of a search: its winner tested, registered once, and reported."""

import tempfile
from collections import Counter
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from search.api import recording, reporting
from search.api.card import card
from search.api.caveats import caveats
from search.api.finishing import Finisher
from search.api.preparing import Prepared, Request
from search.api.results import LevelScores, Registered, Result
from search.inference import SCORES
from search.inference.classifier import Classifier
from search.scoring.reliability import reliability
from search.storage import write_json
from search.tracking import packaging, registry
from search.tracking.runs import SearchRun
from search.training.records import Task
from search.trials.course import Course
from search.trials.stored import StoredSearch
from search.workspace import Workspace


def conclude(
    request: Request, prepared: Prepared, search: StoredSearch, task: Task, course: Course, tracked: SearchRun
) -> Result:
    checked = prepared.checked
    trials = [trial for one in (search, *request.sources) for trial in one.trials()]
    finisher = Finisher(prepared, search, trials, task, course.member_seconds)
    with tempfile.TemporaryDirectory(prefix=".", dir=search.folder.path) as scratch:
        exported = Path(scratch, "classifier")
        layer_packages = finisher.export(exported, request.workspace)
        classifier = Classifier(exported)
        tested = finisher.test(classifier)
        levels = finisher.scores(tested)
        headline = levels[checked.level]
        notes = caveats(checked, headline.test, prepared.space.decision)
        write_json(exported / SCORES, headline.model_dump(mode="json"))
        this = (search.record["model"], finisher.identity)
        earlier = (one for one in registry.versions_of(tracked) if (one.name, one.tags.get("winner")) == this)
        version = next(earlier, None) or _register(
            packaging.package(exported, prepared.aim.classes, layer_packages, Path(scratch)),
            finisher,
            headline,
            notes,
            request.workspace,
            tracked,
        )
        registry.challenge(tracked.client, version)

        states = Counter(trial.outcome.state for trial in trials)
        result = Result(
            **dict(checked),
            name=search.folder.name,
            seconds=course.elapsed,
            report=str(search.folder.report),
            trials={state: states[state] for state in ("complete", "pruned", "failed")},
            failures=Counter(str(one.outcome.reason) for one in trials if one.outcome.state == "failed"),
            best=finisher.best(),
            ensemble=finisher.ensemble(),
            cv=headline.cv.overall,
            test=headline.test.overall,
            levels=levels,
            reliability=reliability(headline.test, checked.positive),
            caveats=notes,
            model=Registered(
                name=version.name,
                version=int(version.version),
                uri=f"models:/{version.name}/{version.version}",
            ),
        )
        recording.log_result(tracked, result)
        write_json(search.folder.result, result.model_dump(mode="json"))  # in case drawing the report fails
        reporting.publish(result, finisher, classifier, tested, tracked)
    return result


def _register(
    packaged: Path,
    finisher: Finisher,
    headline: LevelScores,
    notes: list[str],
    workspace: Workspace,
    tracked: SearchRun,
) -> ModelVersion:
    search, checked = finisher.search, finisher.prepared.checked
    uses = workspace.count_test_use(search.folder.test_pseudonyms(), occasion=finisher.identity)
    tags = {
        "search": search.folder.name,
        "winner": finisher.identity,
        "data_fingerprint": checked.data.fingerprint,
        "test_uses": str(uses),
    }
    description = card(checked, headline, notes, uses, tracked)
    return registry.register(
        tracked, packaged, search.record["model"], finisher.prepared.aim.classes, description, tags
    )
