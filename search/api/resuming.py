"""Going on with a search that was stopped, or giving a finished one more trials or time."""

import shlex
import time as clock
from pathlib import Path

from mlflow import MlflowClient

from search.api import preparing, recording
from search.api.preparing import Prepared, Request
from search.api.progress import Progress
from search.api.pursuing import pursue
from search.api.results import Checked, Result
from search.api.sources import difference_of
from search.api.stored import options_after, stored_options, stored_result
from search.cache import Cache
from search.choosing import calibration
from search.data import inventory
from search.data.dataset import DataOptions
from search.errors import InputError
from search.space.schema import seconds
from search.splits.splitting import Split, TooFewPatients, split
from search.tracking import registry, store
from search.tracking.runs import noted_run
from search.trials import planning, survey
from search.trials.course import Course
from search.trials.machines import Machine
from search.trials.plan import START_SECONDS, TRACING_SECONDS
from search.trials.stored import StoredSearch
from search.workspace import Workspace


@store.reporting_faults()
def resume(
    name: str,
    data: DataOptions | None = None,
    *,
    trials: int | None = None,
    time: str | None = None,
    register_as: str | None = None,
    address: str | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
    started: float | None = None,
) -> Result:
    """Go on from the last finished fold, on the hardware at hand.

    `trials` or `time` say how much more to do, in place of what was left. `data` says where files have moved.
    `register_as` names the model anew, and lets the search be recorded in a store that does not know it.
    """
    started, progress, place = started or clock.time(), progress or Progress(), Workspace(workspace)
    folder, data = place.find(name), data or DataOptions()
    with folder.claimed(), Cache(place).using():
        search = StoredSearch(folder)
        course, extending = Course.open(folder, search.plan, started), trials is not None or time is not None
        more_seconds = _checked_extension(search, trials, time) if extending else None
        sources = [StoredSearch(place.find(source)) for source in search.record.get("sources", [])]
        request = Request(search.space, options_after(search, data), sources, place, survey.cluster(address))
        if course.finished and not (extending or register_as) and (result := stored_result(folder)):
            if data.data or data.labels:
                _note_paths(request, search, _unchanged(request, search, progress))
                progress.say("Noted where its files are now.")
            progress.say(f"{name} has finished. --trials or --time would extend it.")
            return result
        client, model = store.connect(), register_as or search.record["model"]
        if not register_as:
            _require_its_store(client, search)
        registry.check_name(client, model, list(search.record["data"]["classes"]))
        machine = survey.machine(search.space, place, request.address)
        divided = _unchanged(request, search, progress)
        survey.fetch_weights(search.space, len(divided.dataset.table.classes))

        ended = sum(trial.outcome.state != "running" for trial in search.trials())
        if extending:
            _require_time(search, more_seconds, clock.time() - started)
            search.study.forgive_failures()
            course.extend(trials and ended + trials, more_seconds)
        else:
            course.forgive_restart(START_SECONDS)
        search.amend(model=model)
        _note_paths(request, search, divided)
        prepared = _prepared(search, divided, machine, course.trials and course.trials - ended)
        return pursue(request, prepared, search, course, client, progress)


def _require_its_store(client: MlflowClient, search: StoredSearch) -> None:
    if "run_id" in search.record and not noted_run(client, search.record):
        raise InputError(
            f"'{search.folder.name}' was recorded in another MLflow store. Work in the folder where it "
            "began, with MLFLOW_TRACKING_URI as it was then. To record it in this one instead, add "
            f"--register-as {shlex.quote(search.record['model'])}"
        )


def _note_paths(request: Request, search: StoredSearch, divided: Split) -> None:
    search.amend(options=stored_options(request.data))
    recording.write_samples(search.folder.samples, divided, search.positions_in(divided), request.workspace)


def _checked_extension(search: StoredSearch, trials: int | None, time: str | None) -> float | None:
    if not search.space.model:
        raise InputError(f"'{search.folder.name}' trains nothing, so it cannot be extended.")
    if trials is not None and trials < 1:
        raise InputError(f"--trials takes how many more to run, at least 1; got {trials}.")
    try:
        return None if time is None else seconds(time)
    except ValueError as error:
        raise InputError(f"--time: {error}; got '{time}'.") from None


def _require_time(search: StoredSearch, more: float | None, spent: float) -> None:
    least = (
        spent + START_SECONDS + TRACING_SECONDS + search.plan.trial_seconds / 3 + search.plan.finish_seconds
    )
    if more is not None and more < least:
        raise planning.too_short(1.25 * least, spent)


def _unchanged(request: Request, search: StoredSearch, progress: Progress) -> Split:
    """The data, split as before."""
    name, root = search.folder.name, request.data.data
    if root is not None and not Path(root).expanduser().is_dir():
        raise InputError(f"The data of '{name}' is not at {root}. Say where it is now with --data.")
    dataset, changes = preparing.read_data(request, progress), []
    try:
        with request.workspace.sides() as known:
            divided = split(dataset, search.space.splits, known)
        dataset = divided.dataset
        if not (difference := difference_of(search, divided, search.space, search.positions_in(divided))):
            return divided
    except TooFewPatients as error:
        difference = str(error)
    if search.folder.inventory.exists():
        changes = inventory.changes(dataset, search.folder.inventory)
    raise InputError(
        f"'{name}' cannot go on, because its trials would not be comparable:"
        + "".join(f"\n  {change}" for change in changes or [difference])
        + "\nUndo the change, or start a new search."
    )


def _prepared(search: StoredSearch, divided: Split, machine: Machine, trials_left: int | None) -> Prepared:
    space, table = search.space, divided.dataset.table
    plan = search.plan.model_copy(update=planning.placement(space, machine, trials_left))
    checked = Checked.model_validate(search.record).model_copy(update={"plan": plan})
    aim = calibration.aim(space.metric, space.decision, table.classes, table.ordered)
    return Prepared(space, divided, search.positions_in(divided), aim, checked)
