"""Memory over 200 trials, and with 100,000 images of 224 px. The second needs 17 GB of disk."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks import arms
from benchmarks.measuring import SEARCH, Bench, Timing
from search.data import synthetic

MANY = """
model: [rccgnet, cnn]
trials: 200
params: {image_size: 32, batch_size: 8, epochs: 1, width: {low: 8, high: 24}, stages: [1, 2], scr: false,
         filters: {low: 4, high: 24}, learning_rate: {low: 1e-4, high: 1e-2, log: true},
         balance: [none, smote]}
"""
LARGE = """
model: cnn
trials: 1
params: {image_size: 224, batch_size: 32, epochs: 1, filters: 4, balance: smote}
splits: {folds: 2}
"""


def measure(bench: Bench) -> Iterator[Timing]:
    yield _many_trials(bench.scratch)
    yield _many_images(bench.scratch)


def _many_trials(scratch: Path) -> Timing:
    """A worker's tenth trial is taken as the twentieth of the search since it appeared, there being two."""
    data = synthetic.write(scratch / "few", patients=(10, 10), images=3)
    sizes = defaultdict(list)

    def look(process: psutil.Process, folder: Path) -> None:
        trials = len(list(folder.glob("searches/*/trials/*")))
        sizes[process.name().partition(".")[0], process.pid].append((trials, process.memory_info().rss))

    seconds, _ = arms.watched(_command(scratch, MANY, data), scratch, look)
    growth: dict[str, float] = defaultdict(float)
    for (name, _), seen in sizes.items():
        settled = seen[0][0] + (20 if name.startswith("ray::Worker") else 10)
        if later := [size for trials, size in seen if trials >= settled]:
            growth[name] = max(growth[name], max(later) / later[0] - 1)
    return Timing(
        "200 trials", seconds, note="growth: " + ", ".join(f"{n} {g:.0%}" for n, g in growth.items())
    )


def _many_images(scratch: Path) -> Timing:
    if not (data := scratch / "large").exists():
        rng = np.random.default_rng(0)
        for number in range(100_000):
            (folder := data / "ab"[number // 100 % 4 == 0]).mkdir(parents=True, exist_ok=True)
            image = cv2.resize(rng.integers(0, 256, (8, 8, 3), np.uint8), (224, 224))
            cv2.imwrite(
                str(folder / f"synthetic{number // 100}_{number}.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 60]
            )
    peaks: dict[str, int] = defaultdict(int)

    def look(process: psutil.Process, _: Path) -> None:
        memory, name = process.memory_info(), process.name().partition(".")[0]
        peaks[name] = max(peaks[name], memory.rss - memory.shared)

    seconds, _ = arms.watched(_command(scratch, LARGE, data), scratch, look)
    worker, driver = peaks["ray::Worker"] / 1e9, peaks["search"] / 1e9
    note = f"private memory: the worker {worker:.2f} GB, the driver {driver:.2f} GB"
    return Timing("100,000 images of 224 px", seconds, note=note)


def _command(scratch: Path, space: str, data: Path) -> list[object]:
    (path := scratch / f"{data.name}.yaml").write_text(space)
    return [SEARCH, "run", path, "--data", data, "--patient", synthetic.PATIENT_PATTERN, "--json"]
