"""Looking at what a workspace and the registry hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from search.api.results import Result
from search.api.stored import stored_result
from search.errors import InputError, nearest
from search.promotion.history import History, Move
from search.scoring.scores import Estimate
from search.space.parameters import Values
from search.storage import read_json
from search.tracking import registry, store
from search.tracking.runs import noted_run
from search.tracking.ui import address_of, serving
from search.trials.course import Course
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder, Workspace

State = Literal["running", "stopped", "finished"]


class SearchRow(BaseModel, frozen=True):
    name: str
    started: datetime
    data: str
    metric: str
    state: State
    test: Estimate | None
    model: str | None
    """These two are None until it has finished."""


class ModelRow(BaseModel, frozen=True):
    name: str
    aliases: dict[str, int]


class Listing(BaseModel, frozen=True):
    searches: list[SearchRow]
    models: list[ModelRow]


class TrialRow(BaseModel, frozen=True):
    number: int
    state: str
    score: float | None
    seconds: float
    params: Values
    reason: str | None


class ShownSearch(BaseModel, frozen=True):
    name: str
    state: State
    result: Result | None
    trials: list[TrialRow]
    """Best first."""


class ShownModel(BaseModel, frozen=True):
    name: str
    version: int
    aliases: list[str]
    search: str | None
    card: str
    """In Markdown."""
    moves: list[Move]


@store.reporting_faults()
def listing(workspace: str | Path = "searches") -> Listing:
    rows = []
    for folder in Workspace(workspace).searches():
        record, result = read_json(folder.record), stored_result(folder)
        rows.append(
            SearchRow(
                name=folder.name,
                started=datetime.fromtimestamp(record["started"]).astimezone(),
                data=record["data"]["name"],
                metric=record["metric"],
                state=_state(folder),
                test=result.test[result.metric] if result else None,
                model=result.model.uri if result else None,
            )
        )
    models = store.connect().search_registered_models(max_results=1000)
    return Listing(searches=rows, models=[ModelRow(name=one.name, aliases=one.aliases) for one in models])


@store.reporting_faults()
def show(name: str, workspace: str | Path = "searches") -> ShownSearch | ShownModel:
    """A search of the workspace, or else a registered model."""
    searches = {folder.name: folder for folder in Workspace(workspace).searches()}
    if name in searches:
        outcomes = StoredSearch(searches[name]).study.ranked()
        state = _state(searches[name])
        cut_short = {"state": "running" if state == "running" else "interrupted"}
        trials = [
            TrialRow(**vars(one), params=one.searched).model_copy(
                update=cut_short if one.state == "running" else {}
            )
            for one in outcomes
        ]
        return ShownSearch(name=name, state=state, result=stored_result(searches[name]), trials=trials)
    client = store.connect()
    try:
        version = registry.resolve(client, name)
    except InputError as error:
        raise InputError(
            f"{error} Nor is it a search. {nearest(name, searches) if searches else ''}".strip()
        ) from None
    return ShownModel(
        name=version.name,
        version=int(version.version),
        aliases=list(version.aliases),
        search=version.tags.get("search"),
        card=version.description or "",
        moves=History(client, version.name).moves,
    )


@contextmanager
def ui(
    name: str | None = None, *, port: int | None = None, workspace: str | Path = "searches"
) -> Iterator[str]:
    """Serves MLflow's UI while the block runs, and yields the address of a search, by default the latest."""
    place, client = Workspace(workspace), store.connect()
    folders = [place.find(name)] if name else place.searches()
    run = noted_run(client, read_json(folders[-1].record)) if folders else None
    with serving(client, port) as base:
        yield address_of(base, run.info.experiment_id if run else None)


def _state(folder: SearchFolder) -> State:
    if folder.is_running:
        return "running"
    return "finished" if Course.open(folder, StoredSearch(folder).plan, 0).finished else "stopped"
