"""Whole searches beside the same ones built by hand. Seeds take turns between the data sets."""

import os
from collections.abc import Iterator

from benchmarks import arms
from benchmarks.measuring import Bench, Timing

SPACES = {
    "rccgnet": {"trials": 20, "epochs": 3, "image_size": 32},
    "transfer": {
        "trials": 12,
        "epochs": 6,
        "image_size": 64,
        "backbone": "[mobilenet_v3_small,efficientnet_b0]",
    },
    "nsrme": {"trials": 16, "epochs": 4, "image_size": 32},
}
SHARED = {"batch_size": 32, "images_per_patient": 12}
DATA = ("idc_breast", "prostate_gleason")


def measure(bench: Bench) -> Iterator[Timing]:
    """The variable SPACES narrows it, as in SPACES="rccgnet nsrme"."""
    for seed in bench.seeds:
        for space in os.environ.get("SPACES", "").split() or SPACES:
            yield compare(bench, space, DATA[seed % len(DATA)], seed, SPACES[space] | SHARED)


def compare(bench: Bench, space: str, data: str, seed: int, settings: dict) -> Timing:
    seconds, ours = arms.ours(bench, space, data, seed, **settings)
    peer_seconds, theirs = arms.peer(bench, "searching", ours, settings["image_size"])
    note = (
        f"test AUC {ours['test']['roc_auc']['value']:.3f} against {theirs['auc']:.3f}; "
        f"{ours['trials']['complete']} and {theirs['complete']} of {settings['trials']} complete"
    )
    return Timing(f"`{space}` search on {data}, seed {seed}", seconds, peer_seconds, note)
