"""Running a whole search, ours or a peer's, in a fresh folder."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measuring import SEARCH, Bench, timed

PATIENTS = {"idc_breast": r"^(\d+)_idx5", "prostate_gleason": r"^([0-9a-f]{32})_"}
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # for the peers and their Ray workers


def command(bench: Bench, space: str, data: str, seed: int, **settings: object) -> list[object]:
    """`seed` is for both the split and the search."""
    sets = {"split_seed": seed, "level": "image", **settings}
    options = [word for name, value in sets.items() for word in ("--set", f"{name}={value}")]
    return [
        SEARCH,
        "run",
        space,
        "--data",
        bench.data / data,
        "--patient",
        PATIENTS[data],
        "--seed",
        seed,
        *options,
        "--json",
    ]


def ours(bench: Bench, space: str, data: str, seed: int, **settings: object) -> tuple[float, dict]:
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    seconds, printed = timed(*command(bench, space, data, seed, **settings), folder=folder)
    return seconds, json.loads(printed)


def peer(bench: Bench, name: str, like: dict, size: int) -> tuple[float, dict]:
    """`like` is the result of the search whose space and split it takes."""
    folder, search = Path(tempfile.mkdtemp(dir=bench.scratch)), Path(like["report"]).parent
    seconds, printed = timed(sys.executable, "-m", f"benchmarks.peers.{name}", search, size, folder=folder)
    return seconds, json.loads(printed.splitlines()[-1])


def watched(
    command: list[object], scratch: Path, look: Callable[[psutil.Process, Path], None]
) -> tuple[float, dict]:
    """Runs a search in a folder of its own, and each second shows `look` every one of its processes."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=scratch) as folder, tempfile.TemporaryFile() as out:
        with (scratch / "progress.log").open("a") as log:
            driver = psutil.Popen([*map(str, command)], cwd=folder, stdout=out, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in [driver, *driver.children(recursive=True)]:
                    look(process, Path(folder))
            time.sleep(1)
        out.seek(0)
        return time.perf_counter() - started, json.load(out)
