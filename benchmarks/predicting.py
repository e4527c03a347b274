"""`search predict` against Keras's `predict`, as whole processes with the same network and files."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from benchmarks.measuring import SEARCH, Bench, Timing, timed

FILES = 5000
TRAINING_FILES = 300
PEER = Path(__file__).with_name("peers") / "predicting.py"
BRIEF = ("refit=true", "poses=1", "epochs=2", "folds=2", "balance=class_weights")
"""Training has no bearing on the time to predict."""


@dataclass(frozen=True)
class Case:
    title: str
    data: str
    model: str
    params: str


CASES = (
    Case("RCCGNet at 64 px", "idc_breast", "rccgnet", "image_size: 64"),
    Case(
        "EfficientNet-B0 at 128 px",
        "prostate_gleason",
        "transfer",
        "image_size: 128, backbone: efficientnet_b0, freeze_ratio: 1, views: 0",
    ),
)


def measure(bench: Bench) -> Iterator[Timing]:
    for case in CASES:
        folder = bench.scratch / case.model
        if not (folder / "ready").exists():
            _prepare(case, bench.data / case.data, folder)
        for file in (folder / "images").iterdir():
            file.read_bytes()  # so that neither is the first to read the disk
        [member] = folder.glob("mlruns/**/member-0")
        networks = [*member.glob("frozen.keras"), *member.glob("fold-*.keras")]
        ours, _ = timed(SEARCH, "predict", "model", "images", "--out", "ours.csv", folder=folder)
        peer, _ = timed(sys.executable, PEER, "images", "peer.csv", *networks, folder=folder)
        note = f"rank correlation of the answers {_agreement(folder):.3f}"
        yield Timing(f"Predict {FILES:,} {case.data} files, {case.title}", ours, peer, note)


def _prepare(case: Case, source: Path, folder: Path) -> None:
    """A registered model, and `FILES` images; a smaller data set is repeated."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "images").mkdir(parents=True)
    files = sorted(file for file in source.glob("*/*") if file.suffix in (".png", ".jpeg"))
    for number, file in enumerate(islice(cycle(files), FILES)):
        shutil.copyfile(file, folder / "images" / f"{number:04}{file.suffix}")
    for file in files[:: len(files) // TRAINING_FILES]:
        (kind := folder / "training" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, kind / file.name)
    (folder / "space.yaml").write_text(f"model: {case.model}\nparams: {{{case.params}}}\n")
    options = ("--data", "training", "--patient", "none", "--trials", 1, "--register-as", "model")
    settings = (word for setting in BRIEF for word in ("--set", setting))
    timed(SEARCH, "run", "space.yaml", *options, *settings, folder=folder)
    (folder / "ready").touch()


def _agreement(folder: Path) -> float:
    """On the last class. Ours are calibrated, and the two resize with different filters."""
    ours = pd.read_csv(folder / "ours.csv", index_col=0).iloc[:, -1]
    peer = pd.read_csv(folder / "peer.csv", index_col=0, header=None).iloc[:, -1]
    assert len(ours) == len(peer) == FILES
    return ours.corr(peer, method="spearman")
