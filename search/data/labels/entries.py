"""A sample while its label and patient are being worked out."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from search.data.samples import Sample, Side


@dataclass(slots=True, eq=False)
class Entry:
    sample: Sample
    folders: tuple[str, ...]
    """From the data folder down to the user's file."""
    name: str
    slide: str | None
    """Unique within the data."""
    slide_name: str | None = None
    """The slide as a table would name it."""
    tiled: bool = False
    """Whether this is a tile that we cut from a slide."""
    patient: str | None = None
    patient_from: str | None = None
    label: str | None = None
    side: Side | None = None
    reason: str | None = None
    """Why the sample is not used."""

    @property
    def relative(self) -> str:
        return "/".join((*self.folders, self.name))

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def is_scan(self) -> bool:
        return self.sample.is_scan

    def search(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Where a --patient pattern matches: in the name, or else in the path."""
        return pattern.search(self.name) or pattern.search(self.relative)

    def finished(self) -> Sample:
        old = self.sample
        return Sample(
            old.path, old.source, old.frame, self.slide, self.patient, old.modality, self.label, self.side
        )


def entries_of(samples: list[Sample], root: Path) -> list[Entry]:
    # Path.relative_to would take longer than all the rest of labelling.
    start = len(str(root).rstrip(os.sep)) + 1
    # The files of a folder share one tuple.
    split = cache(lambda folder: tuple(folder.split(os.sep)) if folder else ())  # noqa: PTH206
    entries = []
    for sample in samples:
        folder, _, name = (str(sample.source)[start:] or sample.source.name).rpartition(os.sep)
        entries.append(Entry(sample, split(folder), name, sample.slide))
    return entries


def usable(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.reason is None]
