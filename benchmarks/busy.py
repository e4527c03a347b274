"""How much of a ten-minute search the cores spend in trials."""

import sys
from collections.abc import Iterator

import psutil

from benchmarks import arms
from benchmarks.measuring import Bench, Timing, timed
from search import hardware


def measure(bench: Bench) -> Iterator[Timing]:
    """The workers' processor time, less what they need for importing, as a share of all that there was."""
    imports = "import search.trials.worker, search.training.trial"
    importing, _ = timed(sys.executable, "-c", imports, folder=bench.scratch)
    used = {}

    def look(process: psutil.Process, _: object) -> None:
        if process.name().startswith("ray::Worker"):
            used[process.pid] = sum(process.cpu_times()[:2]) - importing

    command = arms.command(bench, "auto", "idc_breast", bench.seeds[0], time="10m")
    seconds, result = arms.watched(command, bench.scratch, look)
    share, auc = sum(used.values()) / (hardware.cores() * seconds), result["test"]["roc_auc"]["value"]
    note = f"cores {share:.0%} busy in {sum(result['trials'].values())} trials; test AUC {auc:.3f}"
    yield Timing("`auto` on idc_breast with `--time 10m`", seconds, note=note)
