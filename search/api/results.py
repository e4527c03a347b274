"""What `check` and `run` return. With `--json`, the command prints exactly these."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from search.data import shortcuts
from search.data.samples import Excluded, Level
from search.scoring.reliability import Reliability
from search.scoring.scores import Estimate, Scores
from search.space.parameters import Values
from search.splits.cohort import TEST, Cohort
from search.splits.splitting import Split
from search.trials.plan import Plan


class Count(BaseModel, frozen=True):
    images: int
    patients: int | None
    """None after `--patient none`."""

    @classmethod
    def of(cls, cohort: Cohort, among: np.ndarray) -> Self:
        known = cohort.patients.min() >= 0
        return cls(images=among.sum(), patients=len(np.unique(cohort.patients[among])) if known else None)


class ExcludedFile(BaseModel, frozen=True):
    path: str
    reason: str


class DataSummary(Count, frozen=True):
    name: str
    synthetic: bool
    fingerprint: str
    duplicates: int
    """Images that are a copy of an earlier one."""
    classes: dict[str, Count]
    patients_from: str | None
    label_column: str | None
    splits: dict[str, dict[str, Count]]
    """The classes within `test` and within each fold of the first repeat."""
    own_test: bool
    excluded: list[ExcludedFile]
    notes: list[str]
    warnings: list[str] = []
    """Those of the notes that bear on the scores. They name no patient or file."""

    @property
    def test_images(self) -> int:
        return sum(count.images for count in self.splits["test"].values())


def summarise(split: Split, synthetic: bool) -> DataSummary:
    dataset, cohort, table = split.dataset, split.cohort, split.dataset.table

    def by_class(among: np.ndarray) -> dict[str, Count]:
        return {name: Count.of(cohort, among & (cohort.labels == n)) for n, name in enumerate(table.classes)}

    everything = np.ones(len(cohort), bool)
    folds = {f"fold {fold + 1}": by_class(cohort.folds[0] == fold) for fold in range(cohort.folds.max() + 1)}
    warnings = list(split.notes)
    if found := shortcuts.find(dataset, cohort.labels, cohort.groups):
        warnings.append(shortcuts.warning(found, len(table.classes)))
    return DataSummary(
        **Count.of(cohort, everything).model_dump(),
        name=dataset.root.name,
        synthetic=synthetic,
        fingerprint=dataset.fingerprint,
        duplicates=len(cohort) - len(np.unique(dataset.copies)),
        classes=by_class(everything),
        patients_from=table.patients_from,
        label_column=table.label_column,
        splits={**folds, "test": by_class(cohort.folds[0] == TEST)} if folds else {},
        own_test=split.own_test,
        excluded=listed(table.excluded),
        notes=[*table.notes, *warnings],
        warnings=warnings,
    )


def listed(excluded: Sequence[Excluded]) -> list[ExcludedFile]:
    return [ExcludedFile(path=printable(file.path), reason=file.reason) for file in excluded]


def printable(path: object) -> str:
    """A file name need not be valid Unicode, but JSON must be."""
    return str(path).encode(errors="replace").decode()


class Checked(BaseModel, frozen=True):
    data: DataSummary
    metric: str
    level: Level
    positive: str | None
    """Of two classes, the one to detect."""
    plan: Plan


class Unsplittable(BaseModel, frozen=True):
    """What `check` found in data that `run` would refuse."""

    data: DataSummary
    problem: str


class Best(BaseModel, frozen=True):
    """The best single trial."""

    name: str
    params: Values
    uncorrected: float
    """Its own out-of-fold score, which having been picked flatters."""


class MemberSummary(BaseModel, frozen=True):
    name: str
    model: str
    weight: float


class EnsembleSummary(BaseModel, frozen=True):
    registered: bool
    method: str
    members: list[MemberSummary]
    held_out: float
    best_member: float
    """Both are mean scores over folds whose patients the ensemble was not fitted on."""

    def __str__(self) -> str:
        return f"{self.method} of " + ", ".join(f"{one.name} {one.model}" for one in self.members)

    @property
    def verdict(self) -> str:
        scores = f"{self.held_out:.3f} against {self.best_member:.3f}"
        if self.registered:
            return f"The ensemble ({self}) beats its best member, {scores}, and is the model."
        if len(self.members) == 1:
            return "No ensemble within the limits improves on the best trial."
        return f"The best ensemble ({self}) does not beat its best member, {scores}, and is not used."


class LevelScores(BaseModel, frozen=True):
    cv: Scores
    test: Scores


class Registered(BaseModel, frozen=True):
    name: str
    version: int
    uri: str


class Result(Checked, frozen=True):
    name: str
    seconds: float
    report: str
    trials: dict[str, int]
    """How many are complete, pruned and failed."""
    failures: dict[str, int]
    """The failed ones, by cause."""
    best: Best
    ensemble: EnsembleSummary | None
    cv: dict[str, Estimate]
    test: dict[str, Estimate]
    """These two are at `level`. `cv` is corrected for the winner having been picked."""
    levels: dict[Level, LevelScores]
    reliability: Reliability
    caveats: list[str]
    model: Registered
