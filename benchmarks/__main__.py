"""Run benchmarks one after another, and print a Markdown table. Each is a module with `measure(bench)`."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.measuring import Bench

NAMES = (
    "searches",
    "hyperband",
    "training",
    "predicting",
    "tiling",
    "dicom",
    "checking",
    "waiting",
    "busy",
    "memory",
    "gpu",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=f"default: {' '.join(NAMES)}")
parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--scratch", type=Path, help="keeps generated inputs for next time")
arguments = parser.parse_args()

print("| Work | oncosearch | Peer | Ratio | |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as temporary:
    for name in arguments.names:
        (scratch := Path(arguments.scratch or temporary, name).resolve()).mkdir(parents=True, exist_ok=True)
        bench = Bench(arguments.data.resolve(), scratch, tuple(arguments.seeds))
        for timing in importlib.import_module(f"benchmarks.{name}").measure(bench):
            print(timing, flush=True)
