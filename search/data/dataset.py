"""A data set ready to be split: found, labelled, decoded and cleared of unusable images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from search.data import pixels
from search.data.finding import find
from search.data.labels import label
from search.data.samples import Excluded, Labelled, Reading, Sample
from search.errors import InputError, some
from search.storage import digest


@dataclass(frozen=True)
class DataOptions:
    """The command line's data options. Without `data`, a synthetic set is used."""

    data: Path | str | None = None
    labels: Sequence[Path | str] = ()
    label_column: str | None = None
    patient: str | None = None


@dataclass(frozen=True)
class Dataset:
    root: Path
    table: Labelled
    store: pixels.PixelStore
    rows: np.ndarray
    """Where each sample lies in the store."""

    @property
    def samples(self) -> list[Sample]:
        return self.table.samples

    @property
    def digests(self) -> np.ndarray:
        return self.store.digests[self.rows]

    @property
    def copies(self) -> np.ndarray:
        return self.store.copies[self.rows]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for the same pixels, labels and patients, wherever the files lie."""
        entries = zip(self.digests.tolist(), self.samples, strict=True)
        return digest(sorted((content, sample.label, sample.patient or "") for content, sample in entries))

    def without(self, reasons: Mapping[int, str]) -> Self:
        """The same data, less the samples at these positions."""
        if not reasons:
            return self
        kept = [position for position in range(len(self.samples)) if position not in reasons]
        excluded = [Excluded(self.samples[position].source, reason) for position, reason in reasons.items()]
        samples = [self.samples[position] for position in kept]
        table = replace(self.table, samples=samples, excluded=self.table.excluded + excluded)
        return replace(self, table=table, rows=self.rows[kept])


def load(root: Path, options: DataOptions, reading: Reading, wanted_size: int) -> Dataset:
    if not root.is_dir():
        raise InputError(f"--data takes a folder, and '{root}' is not one.")
    found = find([root], reading)
    if not found.samples:
        raise no_images(root, found.excluded)
    tables = [Path(table) for table in options.labels]
    table = label(found, root, tables, options.label_column, options.patient, reading.data)
    store = pixels.store(
        table.samples, wanted_size, reading.data.ct_window, reading.cache / "pixels", reading.say
    )
    dataset = Dataset(root, table, store, np.arange(len(table.samples))).without(store.faults)
    dataset = dataset.without(_contradictions(dataset))
    if not dataset.samples:
        raise no_images(root, dataset.table.excluded)
    return dataset


def no_images(place: object, excluded: Sequence[Excluded]) -> InputError:
    causes = "".join(f"\n  {file.path}: {file.reason}" for file in excluded[:5])
    more = f"\n  and {len(excluded) - 5:,} more" if len(excluded) > 5 else ""
    return InputError(f"There are no usable images in {place}.{causes}{more}")


def _contradictions(dataset: Dataset) -> dict[int, str]:
    labels = defaultdict(set)
    # Equal images are copies, and most images have none.
    positions = np.flatnonzero(np.bincount(dataset.copies)[dataset.copies] > 1)
    digests = dict(zip(positions.tolist(), dataset.digests[positions].tolist(), strict=True))
    for position, content in digests.items():
        labels[content].add(str(dataset.samples[position].label))
    return {
        position: f"the same image is labelled {some(sorted(labels[content]))}"
        for position, content in digests.items()
        if len(labels[content]) > 1
    }
