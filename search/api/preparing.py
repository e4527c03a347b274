"""Everything before the first trial: the space, the data, its splits and the plan."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from search.api.progress import Progress
from search.api.results import Checked, Unsplittable, summarise
from search.api.sources import inherit, shared_samples
from search.cache import Cache
from search.choosing import calibration
from search.data import dataset, synthetic
from search.data.dataset import DataOptions, Dataset
from search.data.samples import Level, Reading
from search.errors import InputError, some
from search.space.resolving import load_space
from search.space.schema import Space
from search.splits import folds
from search.splits.cohort import TEST, Cohort
from search.splits.splitting import Split, TooFewPatients, split, unsplit
from search.trials import planning, survey
from search.trials.machines import Machine
from search.trials.stored import StoredSearch
from search.workspace import Workspace

DEFAULT_MINUTES = 30
DEMO_TIME = "3m20s"
DEMO_TRIALS = 8


@dataclass(frozen=True)
class Prepared:
    space: Space
    split: Split
    used: np.ndarray
    """The positions of the samples that the plan has time for."""
    aim: calibration.Aim
    checked: Checked

    @cached_property
    def cohort(self) -> Cohort:
        return self.split.cohort.take(self.used)


@dataclass(frozen=True)
class Request:
    """What `check` and `run` are asked, with the space loaded and whatever its sources lend it."""

    space: Space
    data: DataOptions
    sources: Sequence[StoredSearch]
    workspace: Workspace
    address: str | None

    @classmethod
    def of(
        cls,
        space: str | Path,
        data: DataOptions | None,
        settings: Mapping[str, Any] | None,
        sources: Sequence[str],
        workspace: str | Path,
        address: str | None,
    ) -> Self:
        place = Workspace(workspace)
        loaded = load_space(space, settings or {}, Cache(place).remembered)
        earlier = [StoredSearch(place.find(source)) for source in dict.fromkeys(sources)]
        return cls(*inherit(loaded, data or DataOptions(), earlier), earlier, place, survey.cluster(address))


def check(
    space: str | Path,
    data: DataOptions | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    sources: Sequence[str] = (),
    address: str | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
) -> Checked | Unsplittable:
    """Read and audit the data, and give the splits and the plan that `run` would use. Nothing is trained."""
    request = Request.of(space, data, settings, sources, workspace, address)
    with Cache(request.workspace).using():
        machine = survey.machine(request.space, request.workspace, request.address)
        read = read_data(request, progress or Progress())
        try:
            with request.workspace.sides() as known:
                divided = split(read, request.space.splits, known)
        except TooFewPatients as error:
            whole = Split(read, unsplit(read), {}, own_test=False, notes=())
            return Unsplittable(
                data=summarise(whole, synthetic=request.data.data is None), problem=str(error)
            )
        return prepare(request, divided, machine, time.time()).checked


def _limited(space: Space, data: DataOptions, spent: float) -> Space:
    """The space, with a time limit if it has no limit at all. Whole minutes of reading do not count in it."""
    if space.time or space.trials or not space.model:
        return space
    if data.data is None:
        least = max(space.least_trials or 0, DEMO_TRIALS)
        return space.model_copy(update={"time": DEMO_TIME, "least_trials": least})
    return space.model_copy(update={"time": f"{DEFAULT_MINUTES + spent // 60:.0f}m"})


def read_data(request: Request, progress: Progress) -> Dataset:
    space, options, workspace = request.space, request.data, request.workspace
    if options.data is not None:
        root = Path(options.data).expanduser().resolve()
    elif options.labels or options.label_column:
        raise InputError("--labels and --label-column describe your own images; give those with --data.")
    else:
        root = synthetic.cached(workspace.cache)
        options = replace(options, patient=options.patient or synthetic.PATIENT_PATTERN)
    if workspace.path.is_relative_to(root) and not workspace.path.name.startswith("."):
        raise InputError(
            f"The workspace {workspace.path} lies inside the data. Give --workspace a folder outside."
        )
    sizes = space.params["image_size"].landmarks if "image_size" in space.params else (0,)
    progress.say(
        f"Reading {root}" if options.data is not None else "No --data given: using synthetic patches"
    )
    return dataset.load(
        root, options, Reading(space.data, space.tiles, workspace.cache, progress.say), max(sizes)
    )


def prepare(request: Request, divided: Split, machine: Machine, started: float) -> Prepared:
    space, options, sources = request.space, request.data, request.sources
    cohort, dataset = divided.cohort, divided.dataset
    level = _level(space, cohort, dataset.table.level)
    aim = calibration.aim(space.metric, space.decision, dataset.table.classes, dataset.table.ordered)
    cost_of = survey.costs(space, len(aim.classes), Cache(request.workspace))
    space = _limited(space, options, time.time() - started)

    rng = np.random.default_rng(space.splits.split_seed)
    kinds = cohort.folds[0] * len(aim.classes) + cohort.labels
    if sources:
        allowed = np.isin(np.arange(len(cohort)), shared_samples(divided, space, sources))
    else:
        allowed = folds.rank_within(cohort.groups, rng) < (space.images_per_patient or len(cohort))
        allowed |= folds.rank_within(kinds, rng) == 0
    sides = [np.flatnonzero(allowed & side) for side in (cohort.folds[0] != TEST, cohort.folds[0] == TEST)]
    scans = any(sample.is_scan for sample in dataset.samples)
    work = planning.Workload(len(sides[0]), len(sides[1]), dataset.store.size, scans)
    plan = planning.make(space, machine, cost_of, work, time.time() - started)
    if sources:
        plan = plan.model_copy(
            update={"training_images": work.training_images, "test_images": work.test_images}
        )
    used = [
        side[folds.subset(cohort.groups[side], kinds[side], count, rng)]
        for side, count in zip(sides, (plan.training_images, plan.test_images), strict=True)
    ]
    checked = Checked(
        data=summarise(divided, synthetic=options.data is None),
        metric=space.metric,
        level=level,
        positive=None if aim.positive is None else aim.classes[aim.positive],
        plan=plan,
    )
    return Prepared(space, divided, np.union1d(*used), aim, checked)


def _level(space: Space, cohort: Cohort, of_labels: Level) -> Level:
    if space.level and space.level not in cohort.levels:
        raise InputError(
            f"Scores cannot be given by {space.level}: each image's {space.level} must be known, with "
            f"one label for each {space.level}. This data allows: {some(cohort.levels)}."
        )
    return space.level or cohort.level_within(of_labels)
