"""The cache of a frozen part's activations, shared by epochs, folds, trials and searches."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from search.storage import FORMAT, atomic, digest
from search.training.augmentation import augment
from search.training.clock import OutOfTime
from search.training.inputs import Activations, Pixels
from search.training.networks import Network
from search_models import kernels

BATCH = 32
SECONDS_TO_JUDGE = 2.0
LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class ActivationCache:
    folder: Path
    budget_bytes: float

    def get(
        self, network: Network, pixels: Pixels, source: str, views: int, deadline: float
    ) -> Activations | None:
        """Up to `views` views of all samples, or None if the budget does not hold one.

        `source` identifies the pixel store and the precision. OutOfTime is raised as soon as it is clear
        that the first view cannot be ready by `deadline`; further views are only left out.
        """
        assert network.frozen is not None
        shape = (len(pixels.rows), *network.frozen.output_shape[1:])
        size = 2 * int(np.prod(shape))
        key = digest(FORMAT, network.frozen_key, source, pixels.rows.tobytes())
        names = [key] + [digest(key, pixels.augmentation, view) for view in range(1, views)]
        paths = [self.folder / f"{name}.npy" for name in names[: int(self.budget_bytes // size)]]
        if not paths:
            return None
        self.folder.mkdir(parents=True, exist_ok=True)
        ready: dict[int, np.ndarray] = {}
        # While another worker computes one view, this one takes the next, and only then waits.
        for patience in (0, -1):
            for view, path in enumerate(paths):
                try:
                    with FileLock(path.with_suffix(".lock"), timeout=patience):
                        if view not in ready and not path.exists():
                            self._make_room(size)
                            _compute(network, pixels, view, shape, path, deadline)
                        ready.setdefault(view, np.load(path, mmap_mode="r"))
                        path.touch()
                except Timeout:
                    continue
                except OutOfTime:
                    if view == 0:
                        raise
        return Activations([np.asarray(ready[view]) for view in sorted(ready)])

    def _make_room(self, needed: int) -> None:
        """Remove what was used longest ago. A trial that has a file open keeps reading it."""
        entries = []
        for path in self.folder.glob("[!.]*.npy"):
            with suppress(FileNotFoundError):
                entries.append((path.stat().st_mtime, path.stat().st_size, path))
        for _, size, path in sorted(entries, reverse=True):
            needed += size
            if needed > self.budget_bytes:
                path.unlink(missing_ok=True)


def _compute(
    network: Network, pixels: Pixels, view: int, shape: tuple[int, ...], path: Path, deadline: float
) -> None:
    forward = kernels.forward(network.frozen)
    rng = np.random.default_rng(view)
    started = None
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for start in range(0, shape[0], BATCH):
            images = pixels.plain(np.arange(start, min(start + BATCH, shape[0])))
            images = augment(images, pixels.augmentation, rng) if view else images
            file.write(forward(images).clip(-LARGEST, LARGEST).astype("<f2").tobytes())
            started = started or time.time()  # the first batch includes tracing
            spent = time.time() - started
            if start and spent > SECONDS_TO_JUDGE and started + spent * shape[0] / start > deadline:
                raise OutOfTime(f"its frozen part needs about {spent * shape[0] / start:.0f} s")
