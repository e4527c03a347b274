"""What every benchmark is given, and what it yields."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SEARCH = Path(sys.executable).with_name("search")


@dataclass(frozen=True)
class Bench:
    data: Path
    """The folder of public data sets."""
    scratch: Path
    """This benchmark's own folder. Generated inputs that are found in it may be used again."""
    seeds: tuple[int, ...]


@dataclass(frozen=True)
class Timing:
    work: str
    seconds: float
    peer_seconds: float | None = None
    note: str = ""

    def __str__(self) -> str:
        peer = self.peer_seconds
        beside = f"{peer:.3g} s | {peer / self.seconds:.2f}×" if peer else " | "
        return f"| {self.work} | {self.seconds:.3g} s | {beside} | {self.note} |"


def timed(*command: object, folder: Path) -> tuple[float, str]:
    """The seconds that a whole process takes in `folder`, and its standard output."""
    started = time.perf_counter()
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - started, done.stdout
