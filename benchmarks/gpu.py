"""Training and a whole search at sizes that suit a GPU, beside stock Keras on the same card."""

from collections.abc import Iterator

from benchmarks import searches, training
from benchmarks.measuring import Bench, Timing
from search import hardware

CASES = ((64, 32, 300), (224, 32, 60))
SETTINGS = {"trials": 24, "epochs": 5, "image_size": 48, "batch_size": 64}


def measure(bench: Bench) -> Iterator[Timing]:
    if hardware.gpus():
        for seed in bench.seeds:
            yield searches.compare(bench, "rccgnet", "idc_breast", seed, SETTINGS)
        yield from training.measure(bench, CASES)
