"""Finding, from its values, the column that ties a table's rows to the images."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from search.data.labels import columns
from search.data.labels.entries import Entry
from search.data.labels.namings import plain_id
from search.data.labels.tables import Table
from search.errors import InputError, some

Kind = Literal["file", "slide", "patient", "folder"]
_FOR_PATIENTS: tuple[Kind, ...] = ("patient", "folder", "slide", "file")
_SUFFIX = re.compile(r"\.(?:PNG|JPE?G|TIFF?|BMP|DCM|SVS|NDPI|MRXS|SCN|BIF|VMS|VMU|SVSLIDE|CZI)$")
_TCGA_SAMPLE = re.compile(r"(TCGA-\w\w-\w{4}-\d\d)[A-Z]?")


@dataclass(frozen=True)
class Link:
    """How one table's rows belong to the images."""

    table: Table
    column: int
    kind: Kind
    rows: dict[str, list[int]]
    """The rows of every key, whether or not it has images."""
    keys: dict[Entry, str]
    """The key of each entry that has a row."""


class Names:
    """Everything that a table might call each entry, the most specific name first."""

    def __init__(self, entries: list[Entry], root_name: str) -> None:
        self._root = f"/{_key(root_name)}/"
        folders = cache(lambda names: [_key(name) for name in names])
        slides = cache(_slide_names)
        ways: dict[Kind, Callable[[Entry], list[str]]] = {
            "file": lambda entry: list(_tails(_key(entry.relative))),
            "slide": lambda entry: slides(entry.slide_name or entry.slide),
            "patient": lambda entry: [entry.patient] if entry.patient else [],
            "folder": lambda entry: folders(entry.folders)[::-1],
        }
        self._names = {kind: {entry: way(entry) for entry in entries} for kind, way in ways.items()}
        self._all = {kind: set().union(*names.values()) for kind, names in self._names.items()}

    def link(self, table: Table, label_column: int | None) -> Link | None:
        """Joins by the column in which the most different values name images."""
        scores: dict[tuple[int, Kind], float] = {}
        for index, (name, cells) in enumerate(zip(table.header, table.columns, strict=True)):
            like_key = columns.is_key_name(name)
            if index == label_column or (columns.is_label_name(name) and not like_key):
                continue
            values = {self._key_of(cell) for cell in set(cells) if cell}
            # Ages, row numbers and sites can equal some file or folder names by chance.
            if not like_key and (len(values) < len(cells) / 2 or (not name and _are_numbers(values))):
                continue
            matches = {kind: count for kind, names in self._all.items() if (count := len(values & names))}
            if columns.is_patient_name(name):
                # Patient 3 is not the file 3.png, if anything else is called 3.
                matches = {kind: matches[kind] for kind in [k for k in _FOR_PATIENTS if k in matches][:1]}
            scores |= {(index, kind): count * (2 if like_key else 1) for kind, count in matches.items()}
        if not scores:
            return None
        best = max(scores, key=lambda way: (scores[way], -list(self._all).index(way[1])))
        link = self._link(table, *best)
        for (index, kind), score in scores.items():
            tied = kind == link.kind and score == scores[best]
            by_patient = kind == "patient" and (
                index == link.column or index == columns.patient_column(table)
            )
            if (index, kind) != best and (tied or by_patient):
                _refuse_disagreement(link, self._link(table, index, kind))
        _refuse_shared_names(link)
        return link

    def _key_of(self, cell: str) -> str:
        key = _key(cell)
        if "/" not in key or any(key in names for names in self._all.values()):
            return key
        # A path may start above the data folder, or on another machine. What follows that is matched whole,
        # so that the row for a/1.png never labels b/1.png.
        if self._root in f"/{key}":
            return f"/{key}".rpartition(self._root)[2]
        return next((tail for tail in _tails(key) if f"./{tail}" in self._all["file"]), key)

    def _link(self, table: Table, column: int, kind: Kind) -> Link:
        rows: dict[str, list[int]] = defaultdict(list)
        for row, cell in enumerate(table.columns[column]):
            if cell:
                rows[self._key_of(cell)].append(row)
        keys = {}
        for entry, names in self._names[kind].items():
            if key := next((name for name in names if name in rows), None):
                keys[entry] = key
        return Link(table, column, kind, dict(rows), keys)


def _key(text: str) -> str:
    text = unicodedata.normalize("NFC", text).upper().replace("\\", "/").removeprefix("./")
    return plain_id(_SUFFIX.sub("", text))


def _tails(path: str) -> Iterator[str]:
    """A/B gives ./A/B, which marks the whole path, then A/B and B."""
    yield f"./{path}"
    while path:
        yield path
        path = path.partition("/")[2]


def _slide_names(slide: str | None) -> list[str]:
    if slide is None:
        return []
    name = _key(slide)
    # GDC appends a UUID to the slide's barcode, which in turn starts with the sample's.
    sample = _TCGA_SAMPLE.match(name)
    return [name, name.partition(".")[0], sample[0], sample[1]] if sample else [name]


def _are_numbers(values: set[str]) -> bool:
    return all(value.isdigit() for value in values)


def _refuse_disagreement(first: Link, other: Link) -> None:
    compared = set()
    for entry, key in first.keys.items():
        if entry in other.keys and (pair := (key, other.keys[entry])) not in compared:
            compared.add(pair)
            cells = first.table.columns[other.column]
            if not any(_key(cells[row]) == pair[1] or row in other.rows[pair[1]] for row in first.rows[key]):
                header = first.table.header
                raise InputError(
                    f"{first.table.name}: {entry.relative} matches one row by {first.kind} "
                    f"('{header[first.column]}') and another by {other.kind} ('{header[other.column]}'). "
                    "Correct or remove the wrong column, or call a column of patients 'patient_id'."
                )


def _refuse_shared_names(link: Link) -> None:
    if link.kind != "file":
        return
    seen: dict[str, Entry] = {}
    for entry, key in link.keys.items():
        if (other := seen.setdefault(key, entry)).folders != entry.folders:
            cell = link.table.columns[link.column][link.rows[key][0]]
            raise InputError(
                f"{link.table.name}: '{cell}' could be {some((other.relative, entry.relative))}. "
                "Give paths from the data folder instead of names."
            )
