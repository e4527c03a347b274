"""What a trial is given, what it reports, and what it leaves on disk. Importing this does not load Keras."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from search.data.samples import Level
from search.inference.pooling import Pooling
from search.space.choosing import Limits
from search.space.parameters import Values
from search.splits.cohort import Cohort
from search.storage import FORMAT, atomic
from search.training.clock import Allowance
from search.workspace import SearchFolder

RUNGS = 4
"""A fold reports this many times, evenly spread; the last is its end."""


@dataclass(frozen=True)
class Task:
    """What all trials of a search share."""

    folder: SearchFolder
    pixels: Path
    classes: int
    metric: str
    level: Level
    pooling: Pooling
    seed: int
    precision: str
    cache: Path
    cache_gb: float
    limits: Limits = field(default_factory=Limits)
    refit: bool = False
    device_bytes: float = 0
    """How much data may be kept on the GPU."""


@dataclass(frozen=True)
class Trial:
    number: int
    values: Values
    """Its parameters, with the plan's defaults filled in."""
    allowance: Allowance


@dataclass(frozen=True)
class Checkpoint:
    fold: int
    step: int
    """Counts rungs through all folds, so that it is comparable between trials."""
    epochs: float
    loss: float
    auc: float
    """On the held-out patients' images: a sample of them within a fold, all at its end."""
    running_auc: float
    """The mean of that and of the earlier folds' final values."""
    fold_score: float | None
    """The space's metric, at the end of a fold."""
    seconds: float = 0
    """Into its trial; the study fills this in."""


@dataclass(frozen=True)
class Footprint:
    parameters: int
    flops: int
    """These two are of one network."""
    served_parameters: int
    served_work: int
    latency_ms: float
    """These three are of all folds and poses together. Latency is measured only under a limit."""


@dataclass(frozen=True)
class Completed:
    score: float
    """The space's metric on the out-of-fold predictions."""
    size: Footprint
    frozen_key: str | None


@dataclass(frozen=True)
class Abandoned:
    reason: str


@dataclass(frozen=True)
class Failed:
    reason: str


@dataclass(frozen=True)
class Halted:
    """The fault is not the trial's and would meet every other one, so the search stops and can be resumed."""

    reason: str


@dataclass(frozen=True)
class Rung:
    number: int
    """From 1 to RUNGS."""
    epochs: float
    loss: float
    """The mean since the previous rung."""


Report = Checkpoint | Completed | Abandoned | Failed | Halted


def save_predictions(path: Path, probabilities: np.ndarray) -> None:
    with atomic(path, durable=True) as scratch:
        np.save(content := io.BytesIO(), probabilities)  # straight to a file, NumPy hides why a write failed
        scratch.write_bytes(content.getvalue())


def save_weights(path: Path, weights: list[np.ndarray], end: Rung) -> None:
    """These are written after a fold's predictions, so a fold that has them is finished."""
    with atomic(path, durable=True) as scratch:
        np.savez(scratch, *weights, format=FORMAT, epochs=end.epochs, loss=end.loss)


def fold_end(path: Path) -> Rung:
    with np.load(path) as stored:
        return Rung(RUNGS, float(stored.get("epochs", 0)), float(stored.get("loss", np.nan)))


def fold_weights(path: Path) -> list[np.ndarray]:
    """Those of the network's trained part."""
    with np.load(path) as stored:
        return [stored[name] for name in stored.files if name.startswith("arr_")]


def out_of_fold(folder: SearchFolder, trial: int, training: Cohort) -> np.ndarray:
    """A trial's predictions for the training samples: (repeats, samples, classes).

    For a trial that was stopped, later repeats copy the first, which is NaN in the folds it did not reach.
    """
    probabilities = np.full((*training.folds.shape, training.labels.max() + 1), np.nan, np.float32)
    held_out = training.held_out
    for fold, mask in enumerate(held_out):
        if (path := folder.predictions(trial, fold)).exists():
            probabilities[fold * len(probabilities) // len(held_out), mask] = np.load(path)
    return np.where(np.isnan(probabilities), probabilities[0], probabilities)
