"""The sample table as integer arrays, with the splits: all that training and scoring know of the data."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from search.data.samples import Level
from search.storage import atomic

TEST = -1
UNKNOWN = -1
LEVELS: tuple[Level, ...] = ("image", "slide", "patient")


@dataclass(frozen=True)
class Cohort:
    """The last axis of every array runs over samples."""

    rows: np.ndarray
    """In the pixel store."""
    labels: np.ndarray
    slides: np.ndarray
    patients: np.ndarray
    groups: np.ndarray
    """What is never split: a patient, together with anyone who shares a copy of an image with them."""
    folds: np.ndarray
    """(repeats, samples): the fold that holds the sample out, or TEST."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, selection: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[..., selection] for field in fields(self)))

    @property
    def training(self) -> Self:
        return self.take(self.folds[0] != TEST)

    @property
    def test(self) -> Self:
        return self.take(self.folds[0] == TEST)

    @property
    def held_out(self) -> list[np.ndarray]:
        """For each fold of each repeat, a mask of the samples that it is scored on."""
        return [repeat == fold for repeat in self.folds for fold in range(self.folds.max() + 1)]

    def units(self, level: Level) -> np.ndarray:
        return {"image": np.arange(len(self)), "slide": self.slides, "patient": self.patients}[level]

    @property
    def levels(self) -> list[Level]:
        """Those at which every unit is known and has one label."""
        return [level for level in LEVELS if self._has_one_label(self.units(level))]

    def level_within(self, claimed: Level) -> Level:
        """That level if scores can be given at it, and otherwise the next finer one."""
        return [level for level in self.levels if LEVELS.index(level) <= LEVELS.index(claimed)][-1]

    def _has_one_label(self, units: np.ndarray) -> bool:
        pairs = units * (self.labels.max() + 1) + self.labels
        return UNKNOWN not in units and len(np.unique(pairs)) == len(np.unique(units))

    def save(self, path: Path) -> None:
        with atomic(path, durable=True) as scratch:
            np.savez(scratch, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(**stored)
