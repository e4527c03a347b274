"""Labels and patients from tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from search.data.labels import columns
from search.data.labels.classes import Classes
from search.data.labels.entries import Entry, usable
from search.data.labels.keys import Link, Names
from search.data.labels.namings import patient_id, plain_id
from search.data.labels.patients import FROM_DICOM, from_column
from search.data.labels.spelling import plain
from search.data.labels.suggestions import suggestion
from search.data.labels.tables import Table, is_missing, whole_number
from search.data.samples import Level
from search.errors import InputError, some
from search.space.data import DataSettings

_PRIMARY = "diagnosis_is_primary_disease"
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_GROUPED = re.compile(r"\d{1,3}(?:[,.' ]\d{3})+")

Labels = dict[str, frozenset[str]]
"""By key."""


@dataclass(frozen=True)
class Joined:
    classes: Classes
    level: Level
    label_column: str
    notes: list[str]
    tables: dict[str, int]
    """Where several tables give labels, the number of the first that names each source file."""


def label_by_table(
    entries: list[Entry],
    root: Path,
    tables: list[Table],
    label_column: str | None,
    patient_option: str | None,
    settings: DataSettings,
) -> Joined:
    """Sets each entry's label as a table spells it, and its patient where a table is the source of that."""
    entries = usable(entries)
    named = columns.named_label_columns(tables, label_column) if label_column else {}
    links = _links(entries, root, tables, named, patient_option)
    chosen = named or columns.evident_label_columns({link.table: link.column for link in links})
    labelling = [link for link in links if link.table in chosen]
    if not labelling:
        raise _no_match(entries, list(chosen))

    linked = {link.table for link in links}
    notes = [f"No row of {table.name} matches an image." for table in tables if table not in linked]
    notes += [
        f"{link.table.name} gives no labels: it lacks the label column."
        for link in links
        if link.table not in chosen
    ]
    name = labelling[0].table.header[chosen[labelling[0].table]]
    labels = {link.table: _labels_by_key(link, chosen[link.table], notes) for link in labelling}
    spellings = Counter(chain.from_iterable(found for by_key in labels.values() for found in by_key.values()))
    classes = Classes(spellings, name, settings)
    _assign(entries, labelling, labels, classes)
    for link in labelling:
        notes += _account(link, labels[link.table], link.table.header[chosen[link.table]], entries)
    levels = {_level(link) for link in labelling}
    return Joined(classes, levels.pop() if len(levels) == 1 else "image", name, notes, _origins(labelling))


def _origins(links: list[Link]) -> dict[str, int]:
    numbered = reversed(list(enumerate(links))) if len(links) > 1 else ()
    return {str(entry.sample.source): number for number, link in numbered for entry in link.keys}


def _links(
    entries: list[Entry], root: Path, tables: list[Table], named: dict[Table, int], option: str | None
) -> list[Link]:
    links: dict[Table, Link] = {}
    # One table may say whose each file is, and another label those patients.
    while waiting := [table for table in tables if table not in links]:
        names = Names(entries, root.name)
        new = {table: link for table in waiting if (link := names.link(table, named.get(table)))}
        if not new:
            break
        links |= new
        for link in new.values():
            _take_slides(link)
            _take_patients(link, option)
    if not links:
        raise _no_match(entries, tables)
    return [links[table] for table in tables if table in links]


def _level(link: Link) -> Level:
    name = link.table.header[link.column]
    if link.kind == "patient" or columns.is_patient_name(name):
        return "patient"
    if link.kind == "folder":
        return "slide" if any(word in name.casefold() for word in ("slide", "series")) else "patient"
    return "slide" if link.kind == "slide" else "image"


def _take_slides(link: Link) -> None:
    if link.kind == "folder" and _level(link) == "slide":
        for entry, key in link.keys.items():
            if entry.slide is None:
                entry.slide = entry.slide_name = key


def _take_patients(link: Link, option: str | None) -> None:
    table = link.table
    if option:
        column = columns.find(table, option)
    elif link.kind == "patient":
        return
    else:
        column = columns.patient_column(table)
        if column is None and _level(link) == "patient":
            column = link.column
    if column is None:
        return
    source = from_column(table.header[column])
    _refuse_rounded_ids(table, set(table.columns[column]))
    by_key = link.values(column, lambda cell: None if is_missing(cell) else patient_id(whole_number(cell)))
    for entry, key in link.keys.items():
        if entry.patient_from == FROM_DICOM and not option:
            continue
        patients = by_key[key]
        if len(patients) > 1:
            raise InputError(
                f"{table.name} gives {entry.relative} several patients: {some(sorted(patients))}."
            )
        for patient in patients:
            entry.patient, entry.patient_from = patient, source


def _labels_by_key(link: Link, column: int, notes: list[str]) -> Labels:
    """The labels of every key in the table; none where all its cells are marks for a missing value."""
    labels = link.values(column, lambda cell: None if is_missing(cell) else cell)
    primary = columns.find(link.table, _PRIMARY)
    if primary is None:
        return labels
    # GDC lists every diagnosis of a patient, earlier cancers and recurrences too.
    cells, flags, settled = link.table.columns[column], link.table.columns[primary], 0
    for key, found in labels.items():
        main = [row for row in link.rows(key) if flags[row].casefold() == "true"]
        main = main or [row for row in link.rows(key) if flags[row].casefold() != "false"]
        labels[key] = found.intersection(cells[row] for row in main)
        settled += labels[key] != found
    if settled:
        notes.append(
            f"{link.table.name}: {settled:,} patients have a label for another diagnosis as well; "
            f"only that of the primary disease is used ({_PRIMARY})."
        )
    return labels


def _assign(entries: list[Entry], links: list[Link], labels: dict[Table, Labels], classes: Classes) -> None:
    given: dict[Entry, frozenset[str]] = {}
    for link in links:
        by_key = labels[link.table]
        for entry, key in link.keys.items():
            given[entry] = given[entry] | by_key[key] if entry in given else by_key[key]
    conflicts: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if not (found := given.get(entry)):
            entry.reason = (
                "no row in the label table" if found is None else "its label is missing in the table"
            )
        elif len(found) == 1:
            (entry.label,) = found
        else:
            entry.label = min(found)
            if len(set(map(classes.of, found))) > 1:
                link = next(link for link in links if entry in link.keys)
                conflicts[link.written(link.keys[entry])] |= found
    if conflicts:
        listed = some(f"{key} ({' and '.join(sorted(found))})" for key, found in conflicts.items())
        raise InputError(
            f"Conflicting labels in {some(link.table.name for link in links)}: {listed}. "
            "Keep one label for each, or give a table with a row for each file or slide."
        )


def _account(link: Link, labels: Labels, label_column: str, entries: list[Entry]) -> list[str]:
    table = link.table
    used = set(link.keys.values())
    spare = [key for key, found in labels.items() if found and key not in used]
    unlabelled = sum(key in used for key, found in labels.items() if not found)
    unit = {"image": "file"}.get(_level(link), _level(link))
    notes = [
        f"{table.name}: '{label_column}' joined by {unit} on '{table.header[link.column]}'. "
        f"Labels without an image: {len(spare):,}. Rows with images but a missing label: {unlabelled:,}."
    ]
    _refuse_rewritten_ids(table, spare, [entry for entry in entries if entry.label is None])
    return notes


def _refuse_rounded_ids(table: Table, ids: Iterable[str]) -> None:
    if rounded := min(filter(_EXPONENT.fullmatch, ids), default=None):
        raise InputError(
            f"{table.name} has the ID '{rounded}', a long number that a spreadsheet has rounded. "
            "Export the table again with that column as text."
        )


def _refuse_rewritten_ids(table: Table, keys: Sequence[str], unmatched: list[Entry]) -> None:
    """A spreadsheet turns 007 into 7, and 1001 into 1,001. Only the user can say that they are one ID."""
    if not unmatched:
        return
    _refuse_rounded_ids(table, keys)
    numbers = {
        re.sub(r"\D", "", key).lstrip("0"): key
        for key in (whole_number(plain(key)) for key in keys)
        if key.isdigit() or _GROUPED.fullmatch(key)
    }
    for entry in unmatched if numbers else ():
        for name in (entry.patient or "", entry.stem, *entry.folders):
            key = numbers.get(name.lstrip("0")) if name.isdigit() else None
            if key is not None and key != plain_id(name):
                cause = "Leading zeros" if key.isdigit() else "Thousands separators"
                raise InputError(
                    f"{table.name} has the ID '{key}' where the images have '{name}'. {cause} are part "
                    "of an ID: save the column as text, written as the images have it."
                )


def _no_match(entries: list[Entry], tables: list[Table]) -> InputError:
    table = tables[0]
    keys = [index for index, name in enumerate(table.header) if columns.is_key_name(name)] or [0]
    for index in keys:
        _refuse_rewritten_ids(table, table.columns[index], entries)
    shown = some(f"'{table.header[index]}' holds {table.columns[index][0]}" for index in keys)
    first = entries[0]
    whose = f", of patient {first.patient}" if first.patient else ""
    return InputError(
        f"No column of {some(table.name for table in tables)} names a file, slide, patient or folder of the "
        f"data. The first image is {first.relative}{whose}; "
        f"in the table, {shown}. If the ID is a part of the file name, pick it out with --patient REGEX."
        + ("" if first.patient else suggestion(entries))
    )
