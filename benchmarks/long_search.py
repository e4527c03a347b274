"""The RCCGNet comparison on every image, where starting and finishing count for little."""

from collections.abc import Iterator

from benchmarks.measuring import Bench, Timing
from benchmarks.searches import SPACES, compare


def measure(bench: Bench) -> Iterator[Timing]:
    settings = SPACES["rccgnet"] | {"epochs": 4, "batch_size": 32}
    yield compare(bench, "rccgnet", "idc_breast", bench.seeds[0], settings)
