"""A whole search, from a space and data to a registered model."""

import re
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from search.api import preparing, recording
from search.api.preparing import Request
from search.api.progress import Progress
from search.api.pursuing import pursue
from search.api.results import Result
from search.cache import Cache
from search.data.dataset import DataOptions
from search.errors import InputError
from search.space.schema import seconds
from search.splits.splitting import split
from search.tracking import registry, store
from search.trials import database, plan, planning, survey
from search.trials.course import Course
from search.trials.stored import StoredSearch


@store.reporting_faults()
def run(
    space: str | Path,
    data: DataOptions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    sources: Sequence[str] = (),
    name: str | None = None,
    register_as: str | None = None,
    seed: int = 0,
    address: str | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
    started: float | None = None,
) -> Result:
    """Search, score the winner on the test patients and register it.

    `settings` overrides the space file as `--set` does, and includes `time` and `trials`. `sources` names
    earlier searches whose trials compete too. `address` is that of a Ray cluster. The time limit counts from
    `started`, which defaults to now.
    """
    started, progress = started or time.time(), progress or Progress()
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed takes a whole number from 0 to {2**32 - 1}; got {seed}.")
    request = Request.of(space, data, settings, sources, workspace, address)
    loaded, place = request.space, request.workspace
    if loaded.time and seconds(loaded.time) < plan.START_SECONDS + plan.CLOSING_SECONDS:
        raise planning.too_short(60)
    if name is not None:
        place.check_name(name)
    study_url, client = database.chosen(), store.connect()
    machine = survey.machine(loaded, place, request.address)

    with Cache(place).using():
        dataset = preparing.read_data(request, progress)
        model = register_as or _slug(dataset.root.name, dataset.table.label_column)
        registry.check_name(client, model, dataset.table.classes)
        survey.fetch_weights(loaded, len(dataset.table.classes))
        with place.sides() as known:
            divided = split(dataset, loaded.splits, known)
            prepared = preparing.prepare(request, divided, machine, started)
            known.update(divided.sides)

        choices = {"seed": seed, "model": model, "study_url": study_url}
        fill = partial(recording.record, request=request, prepared=prepared, choices=choices)
        folder = place.create(name, _slug(Path(space).stem)[:90], fill)
        with folder.claimed():
            course = Course.open(folder, prepared.checked.plan, started)
            return pursue(request, prepared, StoredSearch(folder), course, client, progress)


def _slug(*words: str | None) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(filter(None, words))).strip("_.-")[:200] or "search"
