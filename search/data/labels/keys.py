"""Finding, from its values, the column that ties a table's rows to the images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from search.data.labels import columns
from search.data.labels.entries import Entry
from search.data.labels.namings import with_plain_barcodes
from search.data.labels.spelling import plain
from search.data.labels.tables import Table, whole_number
from search.errors import InputError

Kind = Literal["file", "slide", "patient", "folder"]
_FOR_PATIENTS: tuple[Kind, ...] = ("patient", "folder", "slide", "file")
_SUFFIX = re.compile(r"\.(?:PNG|JPE?G|TIFF?|BMP|DCM|SVS|NDPI|MRXS|SCN|BIF|VMS|VMU|SVSLIDE|CZI)\0")
_TCGA_SAMPLE = re.compile(r"(TCGA-\w\w-\w{4}-\d\d)[A-Z]?")


@dataclass(frozen=True)
class Link:
    """How one table's rows belong to the images."""

    table: Table
    column: int
    kind: Kind
    first_rows: dict[str, int]
    """The first row of every key, whether or not it has images."""
    repeated: dict[str, list[int]]
    """All the rows of the keys that have several."""
    keys: dict[Entry, str]
    """The key of each entry that has a row."""

    def rows(self, key: str) -> list[int]:
        return self.repeated.get(key) or [self.first_rows[key]]

    def written(self, key: str) -> str:
        """The key as the table spells it."""
        return self.table.columns[self.column][self.first_rows[key]]

    def values(self, column: int, meaning: Callable[[str], str | None]) -> dict[str, frozenset[str]]:
        """What each key's cells in a column mean, leaving out those that mean None."""
        cells = self.table.columns[column]
        means = {cell: frozenset(filter(None, [meaning(cell)])) for cell in set(cells)}
        values = {key: means[cells[row]] for key, row in self.first_rows.items()}
        for key, rows in self.repeated.items():
            values[key] = values[key].union(*(means[cells[row]] for row in rows))
        return values


class Names:
    """Everything that a table might call each entry."""

    def __init__(self, entries: list[Entry], root_name: str) -> None:
        self._entries = entries
        self._root = f"/{_key(root_name)}/"
        distinct = {entry.folders for entry in entries}
        folders = {names: _keys(names) for names in distinct}
        depths = range(max(map(len, distinct), default=0) + 1)
        files = _keys([entry.name for entry in entries])
        slides = {slide: _slide_names(slide) for slide in {e.slide_name or e.slide for e in entries} if slide}

        def paths(depth: int) -> list[str]:
            """The files' paths, less their first `depth` folders."""
            above = {names: "/".join([*keys[depth:], ""]) for names, keys in folders.items()}
            return [above[entry.folders] + file for entry, file in zip(entries, files, strict=True)]

        def folder(height: int) -> list[str]:
            names = {names: keys[-height] if height <= len(keys) else "" for names, keys in folders.items()}
            return [names[entry.folders] for entry in entries]

        def slide(rank: int) -> list[str]:
            names = {slide: keys[min(rank, len(keys) - 1)] for slide, keys in slides.items()}
            return [names.get(entry.slide_name or entry.slide or "", "") for entry in entries]

        # Each list has a name, or "", for every entry. The most specific comes first.
        self._names: dict[Kind, list[list[str]]] = {
            "file": [*map(paths, depths[:-1]), files],
            "slide": [slide(rank) for rank in range(max(map(len, slides.values()), default=0))],
            "patient": [[entry.patient or "" for entry in entries]],
            "folder": [folder(height) for height in depths[1:]],
        }
        self._all = {kind: set(filter(None, chain(*names))) for kind, names in self._names.items()}

    def link(self, table: Table, label_column: int | None) -> Link | None:
        """Joins by the column in which the most different values name images."""
        scores: dict[tuple[int, Kind], float] = {}
        keys: dict[int, list[str]] = {}
        for index, (name, cells) in enumerate(zip(table.header, table.columns, strict=True)):
            like_key = columns.is_key_name(name)
            if index == label_column or (columns.is_label_name(name) and not like_key):
                continue
            keys[index] = self._keys_of(cells)
            values = set(filter(None, keys[index]))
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
        link = self._link(table, *best, keys[best[0]])
        for (index, kind), score in scores.items():
            tied = kind == link.kind and score == scores[best]
            by_patient = kind == "patient" and (
                index == link.column or index == columns.patient_column(table)
            )
            if (index, kind) != best and (tied or by_patient):
                _refuse_disagreement(link, self._link(table, index, kind, keys[index]))
        _refuse_shared_names(link)
        return link

    def _keys_of(self, cells: Sequence[str]) -> list[str]:
        keys = _keys(cells)
        odd = {key for key in keys if "/" in key or key[-2:] == ".0"}.difference(*self._all.values())
        if not odd:
            return keys
        paths = set(self._names["file"][0])

        def known_as(key: str) -> str:
            # A path may start above the data folder, or on another machine. What follows that is matched
            # whole, so that the row for a/1.png never labels b/1.png.
            if self._root in f"/{key}":
                return f"/{key}".rpartition(self._root)[2]
            path = key
            while path and path not in paths:
                path = path.partition("/")[2]
            return path or whole_number(key)

        return [known_as(key) if key in odd else key for key in keys]

    def _link(self, table: Table, column: int, kind: Kind, keys: list[str]) -> Link:
        first_rows: dict[str, int] = {}
        repeated: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            if key and (first := first_rows.setdefault(key, row)) != row:
                repeated.setdefault(key, [first]).append(row)
        found = [""] * len(self._entries)
        for names in self._names[kind]:
            found = [
                key or (name if name in first_rows else "") for key, name in zip(found, names, strict=True)
            ]
        linked = {entry: key for entry, key in zip(self._entries, found, strict=True) if key}
        return Link(table, column, kind, first_rows, repeated, linked)


def _keys(texts: Sequence[str]) -> list[str]:
    """One spelling of each name or path. None holds a NUL, so for speed they are treated as one text."""
    text = plain("\0".join(["", *texts, ""])).upper().replace("\\", "/").replace("\0./", "\0")
    return list(map(str.strip, with_plain_barcodes(_SUFFIX.sub("\0", text)).split("\0")[1:-1]))


def _key(text: str) -> str:
    return _keys([text])[0]


def _slide_names(slide: str) -> list[str]:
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
            if not any(_key(cells[row]) == pair[1] or row in other.rows(pair[1]) for row in first.rows(key)):
                header = first.table.header
                raise InputError(
                    f"{first.table.name}: {entry.relative} matches one row by {first.kind} "
                    f"('{header[first.column]}') and another by {other.kind} ('{header[other.column]}'). "
                    "Correct or remove the wrong column, or call a column of patients 'patient_id'."
                )


def _refuse_shared_names(link: Link) -> None:
    if link.kind != "file" or len(set(link.keys.values())) == len(link.keys):
        return
    seen: dict[str, Entry] = {}
    for entry, key in link.keys.items():
        if (other := seen.setdefault(key, entry)).folders != entry.folders:
            raise InputError(
                f"{link.table.name}: '{link.written(key)}' could be {other.relative}, {entry.relative}. "
                "Give paths from the data folder instead of names."
            )
