"""Moving the champion alias through a gate, and back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from search.api.models import Opened, classify, open_model
from search.api.progress import Progress
from search.api.results import LevelScores
from search.cache import Cache
from search.data.finding import find
from search.data.samples import Found, Reading, Sample
from search.errors import InputError, SearchError, some
from search.inference import SCORES
from search.inference.images import UnreadableImage
from search.promotion import gate
from search.promotion.gate import Check
from search.promotion.history import History, Move
from search.promotion.overlap import Met
from search.promotion.policy import Policy, load_policy
from search.scoring.scores import LEAST_PATIENTS, Predictions
from search.space.tiles import TileSettings
from search.splits.cohort import Cohort
from search.storage import read_csv, read_json
from search.tracking import registry, store
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder, Workspace


class Promotion(BaseModel, frozen=True):
    model: str
    version: int
    checks: list[Check]
    move: Move | None
    """None if the gate refused."""


class PromotionRefused(SearchError):
    exit_code = 3

    def __init__(self, promotion: Promotion) -> None:
        super().__init__(
            f"Version {promotion.version} of '{promotion.model}' was not promoted. "
            "--force overrides the gate, and is recorded."
        )
        self.promotion = promotion


@store.reporting_faults()
def promote(
    model: str,
    *,
    version: int | None = None,
    policy: str | Path = "default",
    force: bool = False,
    reason: str = "",
    workspace: str | Path = "searches",
    progress: Progress | None = None,
) -> Promotion:
    """Make a version, by default the challenger, the champion. A refusal raises PromotionRefused."""
    rules, client, progress = load_policy(policy), store.connect(), progress or Progress()
    chosen = registry.resolve(client, model, registry.CHALLENGER)
    name, number = chosen.name, int(chosen.version) if version is None else version
    history = History(client, name)
    if number == history.champion:
        raise InputError(f"Version {number} is already the champion of '{name}'.")
    candidate = open_model(client, f"{name}/{number}")
    progress.say(f"Checking version {number} of {name}")

    scores = LevelScores.model_validate(read_json(candidate.classifier.folder / SCORES))
    checks = [
        gate.runs_alone(candidate.folder),
        *gate.on_its_own(scores.test, candidate.classifier.manifest["positive"], rules),
    ]
    if history.champion is not None and checks[0].passed:
        with Cache(place := Workspace(workspace)).using():
            checks.append(_compare(candidate, open_model(client, f"{name}/{history.champion}"), rules, place))
    passed = all(check.passed for check in checks)
    if not passed and not force:
        raise PromotionRefused(Promotion(model=name, version=number, checks=checks, move=None))
    findings = " ".join(check.finding for check in checks if check.passed == passed)
    why = f"{reason} {'Passed' if passed else 'Failed'} the policy '{Path(policy).stem}': {findings}".strip()
    move = history.move("promotion" if passed else "forced promotion", number, why)
    return Promotion(model=name, version=number, checks=checks, move=move)


@store.reporting_faults()
def rollback(model: str, *, reason: str = "") -> Move:
    """Undo the last move of the champion alias that still stands."""
    client = store.connect()
    name = registry.resolve(client, model).name
    history = History(client, name)
    undone = history.last_standing()
    if undone.before is not None:
        registry.resolve(client, f"{name}/{undone.before}")  # it may have been deleted since
    return history.move(
        "rollback",
        undone.before,
        f"{reason} Undoes the move of {undone.when:%Y-%m-%d %H:%M} ({undone.kind}).".strip(),
    )


def _compare(candidate: Opened, champion: Opened, policy: Policy, workspace: Workspace) -> Check:
    """On the candidate's test patients, less any that the champion trained on."""

    def refusal(finding: str) -> Check:
        return Check(passed=False, finding=finding)

    ours, theirs = candidate.classifier, champion.classifier
    if set(ours.classes) != set(theirs.classes):
        return refusal(f"Its classes ({some(ours.classes)}) are not the champion's ({some(theirs.classes)}).")
    folder = SearchFolder(workspace.path / candidate.version.tags["search"])
    if not folder.record.exists() or read_json(folder.record).get("run_id") != candidate.version.run_id:
        return refusal(
            f"Its test patients cannot be found: its search, '{folder.name}', is not in this workspace."
        )
    if "SM" in ours.manifest["modalities"] and _scale(ours.manifest) != _scale(theirs.manifest):
        return refusal(
            "The two were trained on tiles of different scales. Compare them with `search evaluate`."
        )
    met = Met(theirs.folder, workspace)
    if not met.checkable:
        return refusal(
            "Overlap with the champion's patients cannot be checked: its workspace had another _key file."
        )
    if met.patients_known != Met(ours.folder, workspace).patients_known:
        return refusal(
            "Overlap with the champion's patients cannot be checked: only one of the two had patient IDs."
        )

    samples, cohort = _test_samples(folder, workspace), Cohort.load(folder.cohort).test
    try:
        unseen = ~met.trained_on(samples, theirs.ct_window)
    except UnreadableImage as error:
        return refusal(f"A test image of '{folder.name}' is no longer readable ({error}).")
    samples, cohort = (
        [sample for sample, new in zip(samples, unseen, strict=True) if new],
        cohort.take(unseen),
    )
    patients = len(np.unique(cohort.groups))
    fewest = min(len(np.unique(cohort.groups[cohort.labels == label])) for label in range(len(ours.classes)))
    unit = "patients" if met.patients_known else "images (patients were not separated)"
    if patients < policy.least_patients or fewest < LEAST_PATIENTS:
        return refusal(
            f"Only {patients} {unit} are new to both models, {fewest} in the smallest class; the comparison "
            f"needs {policy.least_patients}, and {LEAST_PATIENTS} in each class."
        )

    level, pair = ours.manifest["level"], []
    for model in (ours, theirs):
        pooled = Predictions.pooled(
            cohort, classify(model, Found(samples))[1], level, model.manifest["pooling"]
        )
        pair.append(
            pooled.under(model.rule(level)).reordered([model.classes.index(name) for name in ours.classes])
        )
    uses = workspace.count_test_use(folder.test_pseudonyms())
    store.connect().set_model_version_tag(
        candidate.version.name, candidate.version.version, "test_uses", uses
    )
    return gate.against_champion(pair[0], pair[1], policy, unit)


def _scale(manifest: dict[str, Any]) -> tuple[int, float]:
    tiles = TileSettings(**manifest["tiles"])
    return tiles.tile_size, tiles.mpp


def _test_samples(folder: SearchFolder, workspace: Workspace) -> list[Sample]:
    rows = (row for row in read_csv(folder.samples) if row["fold"] == "test")
    samples = [
        Sample(Path(row["path"]), Path(row["source"]), int(row["frame"]), patient=row["patient"] or None)
        for row in rows
    ]
    # Tiles lie in the cache, which may have been cleared or moved since.
    slides = {one.source for one in samples if not one.path.exists() and one.source.exists()}
    space = StoredSearch(folder).space
    cut = find(sorted(slides), Reading(space.data, space.tiles, workspace.cache)).samples
    paths = {(tile.source, tile.path.name): tile.path for tile in cut}
    return [replace(one, path=paths.get((one.source, one.path.name), one.path)) for one in samples]
