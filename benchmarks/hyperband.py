"""Whether a third of Hyperband's time reaches Hyperband's final score."""

from collections.abc import Iterator

from benchmarks import arms
from benchmarks.measuring import Bench, Timing

SETTINGS = {"image_size": 32, "images_per_patient": 12}


def measure(bench: Bench) -> Iterator[Timing]:
    for seed in bench.seeds:
        _, split = arms.ours(
            bench, "rccgnet", "idc_breast", seed, **SETTINGS, trials=1, max_epochs=1, batch_size=32
        )
        peer_seconds, theirs = arms.peer(bench, "hyperband", split, SETTINGS["image_size"])
        seconds, ours = arms.ours(
            bench, "rccgnet", "idc_breast", seed, **SETTINGS, time=f"{peer_seconds // 3:.0f}s"
        )
        note = f"test AUC {ours['test']['roc_auc']['value']:.3f} against {theirs['auc']:.3f}"
        yield Timing(
            f"Beside Hyperband's {theirs['trials']} trials, seed {seed}", seconds, peer_seconds, note
        )
