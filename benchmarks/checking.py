"""`search check` on many small files: how its time grows, and what a second run costs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measuring import SEARCH, Bench, Timing, timed

COUNTS = (10_000, 100_000)
IMAGES_A_PATIENT = 100
SIDE = 50


def measure(bench: Bench) -> Iterator[Timing]:
    firsts = []
    for count in COUNTS:
        data, workspace = bench.scratch / f"images-{count}", bench.scratch / "searches"
        if not data.exists():
            _generate(bench.data / "prostate_gleason", data, count)
        for path in data.glob("*/*"):  # so that neither size pays for a cold disk
            path.read_bytes()
        shutil.rmtree(workspace, ignore_errors=True)
        command = (SEARCH, "check", "rccgnet", "--data", data, "--patient", r"^(p\d+)_")
        first, second = (timed(*command, folder=bench.scratch)[0] for _ in range(2))
        firsts.append(first)
        growth = f"{first / firsts[0]:.1f} times as long as {COUNTS[0]:,}" if count != COUNTS[0] else ""
        yield Timing(f"Check {count:,} images", first, note=growth)
        yield Timing(f"Check {count:,} images again", second)
    shutil.rmtree(workspace)


def _generate(source: Path, data: Path, count: int) -> None:
    """PNG crops of real H&E patches, from places that do not repeat."""
    patches = [cv2.imread(str(path)) for path in sorted(source.glob("*/*"))]
    corners = [(y, x) for y in range(0, 256 - SIDE, 20) for x in range(0, 256 - SIDE, 20)]
    unfinished = data.with_suffix(".partial")
    for label in ("benign", "tumour"):
        (unfinished / label).mkdir(parents=True, exist_ok=True)
    for number, place in enumerate(np.random.default_rng(0).permutation(len(patches) * len(corners))[:count]):
        patch, (y, x) = patches[place % len(patches)], corners[place // len(patches)]
        name = f"{('benign', 'tumour')[number % 2]}/p{number // IMAGES_A_PATIENT:04d}_{number}.png"
        cv2.imwrite(str(unfinished / name), patch[y : y + SIDE, x : x + SIDE])
    unfinished.rename(data)
