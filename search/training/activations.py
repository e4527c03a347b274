"""The cache of a frozen part's activations, shared by epochs, folds, trials and searches."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from search.space.recipe import Recipe
from search.storage import FORMAT, atomic, digest
from search.training.augmentation import augment
from search.training.clock import OutOfTime
from search.training.inputs import Activations, Pixels
from search.training.networks import Network
from search_models import kernels

BATCH = 32
SECONDS_TO_JUDGE = 2.0
ABANDONED_SECONDS = 600
"""A half-written file that has not grown for this long was left by a worker that was killed."""
LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class ActivationCache:
    folder: Path
    budget_bytes: float

    def get(
        self, network: Network, pixels: Pixels, source: str, recipe: Recipe, deadline: float
    ) -> Activations | None:
        """The recipe's poses and random views of all samples, or None if the budget does not hold the poses.

        `source` identifies the pixel store and the precision. OutOfTime is raised as soon as it is clear
        that the poses cannot be ready by `deadline`; random views are only left out.
        """
        assert network.frozen is not None
        shape = (len(pixels.rows), *network.frozen.output_shape[1:])
        size, poses = 2 * int(np.prod(shape)), len(recipe.averaged_poses)
        key = digest(FORMAT, network.frozen_key, source, pixels.rows.tobytes())
        names = [digest(key, pose) for pose in recipe.averaged_poses]
        names += [digest(key, pixels.augmentation, poses + view) for view in range(recipe.random_views)]
        paths = [self.folder / f"{name}.npy" for name in names[: int(self.budget_bytes // size)]]
        if len(paths) < poses:
            return None
        self.folder.mkdir(parents=True, exist_ok=True)
        forward = kernels.forward(network.frozen)

        def compute(view: int) -> None:
            rng = np.random.default_rng(view)
            batches = np.array_split(np.arange(shape[0]), range(BATCH, shape[0], BATCH))
            images = (
                pixels.plain(batch, view)
                if view < poses
                else augment(pixels.plain(batch), pixels.augmentation, rng)
                for batch in batches
            )
            still_needed = sum(not path.exists() for path in paths[view:poses]) or 1
            self._make_room(size)
            _write(map(forward, images), shape, paths[view], (deadline - time.time()) / still_needed)

        ready: dict[int, np.ndarray] = {}
        # While another worker computes one view, this one takes the next, and only then waits.
        for patience, view in product((0, -1), range(len(paths))):
            tolerated = (Timeout,) if view < poses else (Timeout, OutOfTime)
            with suppress(*tolerated), FileLock(paths[view].with_suffix(".lock"), timeout=patience):
                if view not in ready:
                    if not _is_whole(paths[view]):
                        compute(view)
                    ready[view] = np.asarray(np.load(paths[view], mmap_mode="r"))
                    os.utime(paths[view])
        return Activations([ready[view] for view in sorted(ready)], pixels.device_bytes)

    def _make_room(self, needed: int) -> None:
        """Remove what was used longest ago. A trial that has a file open keeps reading it."""
        entries = []
        for path in self.folder.glob("*.npy"):
            with suppress(FileNotFoundError):
                status = path.stat()
                if not path.name.startswith("."):
                    entries.append((status.st_mtime, status.st_size, path))
                elif time.time() - status.st_mtime > ABANDONED_SECONDS:
                    path.unlink()
        for _, size, path in sorted(entries, reverse=True):
            needed += size
            if needed > self.budget_bytes:
                path.unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    """A power cut may have left it short."""
    with suppress(FileNotFoundError, EOFError, ValueError):
        return np.load(path, mmap_mode="r") is not None
    return False


def _write(batches: Iterator[np.ndarray], shape: tuple[int, ...], path: Path, seconds: float) -> None:
    started = 0.0
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for done, batch in enumerate(batches):
            file.write(batch.clip(-LARGEST, LARGEST).astype("<f2").tobytes())
            started = started or time.time()  # the first batch includes tracing
            spent = time.time() - started
            if done and spent > SECONDS_TO_JUDGE and spent * shape[0] / (done * BATCH) > seconds:
                raise OutOfTime("its frozen part is too slow for the time allowed")
