"""The sample table: what every reader yields, and all that later stages know of the files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from search.inference.pooling import Level
from search.space.data import DataSettings
from search.space.tiles import TileSettings

Side = Literal["training", "validation", "test"]


@dataclass(frozen=True, slots=True)
class Sample:
    """One image for a network. Readers fill in what the file itself tells; labelling adds the rest."""

    path: Path
    """The file that holds the pixels."""
    source: Path
    """The user's file, whose name and folder say whose it is: the slide for a tile, otherwise `path`."""
    frame: int = 0
    slide: str | None = None
    """The slide or DICOM series, unique within the data."""
    patient: str | None = None
    modality: str | None = None
    """DICOM's code (CT, MR, ...), SM for tiles of a slide, None for a plain image."""
    label: str | None = None
    side: Side | None = None
    """The user's own training, validation or test folder."""

    @property
    def is_scan(self) -> bool:
        """Whether it is radiology, as opposed to a plain image or a slide's tile."""
        return self.modality not in (None, "SM")


@dataclass(frozen=True, slots=True)
class Excluded:
    """A file that is not used. Equal causes get equal reasons, so that they can be counted."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Found:
    samples: list[Sample] = field(default_factory=list)
    excluded: list[Excluded] = field(default_factory=list)


@dataclass(frozen=True)
class Reading:
    """What a reader may need besides its files."""

    data: DataSettings
    tiles: TileSettings
    cache: Path
    """A folder for what a reader derives from the files."""
    say: Callable[[str], None] = lambda _: None
    """Takes a line of progress."""


@dataclass(frozen=True)
class Labelled:
    """Samples that all have a label, and a patient unless the user said that there are none."""

    samples: list[Sample]
    excluded: list[Excluded]
    classes: tuple[str, ...]
    """In their natural order."""
    ordered: bool
    """Whether the classes are stages or grades."""
    level: Level
    """What the labels belong to."""
    label_column: str | None
    patients_from: str | None
    """Where the patient IDs came from, in words and without any ID; None after `--patient none`."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as how many labels have no image."""
    tables: Mapping[str, int] = field(default_factory=dict)
    """For each source file, the number of the first table that names it."""
