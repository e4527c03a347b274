"""Labels and patients from tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from search.data.labels import columns
from search.data.labels.classes import Classes
from search.data.labels.entries import Entry, usable
from search.data.labels.keys import Link, Names
from search.data.labels.namings import patient_id, plain_id
from search.data.labels.patients import FROM_DICOM, from_column
from search.data.labels.suggestions import suggestion
from search.data.labels.tables import Table, is_missing
from search.data.samples import Level
from search.errors import InputError, some
from search.space.data import DataSettings

_PRIMARY = "diagnosis_is_primary_disease"


@dataclass(frozen=True)
class Joined:
    classes: Classes
    level: Level
    label_column: str
    notes: list[str]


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
    spellings = Counter(label for by_key in labels.values() for found in by_key.values() for label in found)
    classes = Classes(spellings, name, settings)
    _assign(entries, labelling, labels, classes)
    for link in labelling:
        notes += _account(link, labels[link.table], link.table.header[chosen[link.table]], entries)
    levels = {_level(link) for link in labelling}
    return Joined(classes, levels.pop() if len(levels) == 1 else "image", name, notes)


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
    patient_in = cache(lambda cell: None if is_missing(cell) else patient_id(cell))
    for entry, key in link.keys.items():
        if entry.patient_from == FROM_DICOM and not option:
            continue
        patients = {patient for row in link.rows[key] if (patient := patient_in(table.columns[column][row]))}
        if len(patients) > 1:
            raise InputError(
                f"{table.name} gives {entry.relative} several patients: {some(sorted(patients))}."
            )
        if patients:
            entry.patient, entry.patient_from = patients.pop(), source


def _labels_by_key(link: Link, column: int, notes: list[str]) -> dict[str, set[str]]:
    """The labels of every key in the table; none where all its cells are marks for a missing value."""
    cells = link.table.columns[column]
    missing = {cell for cell in set(cells) if is_missing(cell)}
    primary = columns.find(link.table, _PRIMARY)
    labels, settled = {}, 0
    for key, rows in link.rows.items():
        labels[key] = {cells[row] for row in rows} - missing
        if primary is not None:
            # GDC lists every diagnosis of a patient, earlier cancers and recurrences too.
            flags = link.table.columns[primary]
            main = [row for row in rows if flags[row].casefold() == "true"]
            main = main or [row for row in rows if flags[row].casefold() != "false"]
            kept = {cells[row] for row in main} - missing
            settled += kept != labels[key]
            labels[key] = kept
    if settled:
        notes.append(
            f"{link.table.name}: {settled:,} patients have a label for another diagnosis as well; "
            f"only that of the primary disease is used ({_PRIMARY})."
        )
    return labels


def _assign(
    entries: list[Entry], links: list[Link], labels: dict[Table, dict[str, set[str]]], classes: Classes
) -> None:
    conflicts: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        matched = [(link, link.keys[entry]) for link in links if entry in link.keys]
        found = {label for link, key in matched for label in labels[link.table][key]}
        if not found:
            entry.reason = "its label is missing in the table" if matched else "no row in the label table"
            continue
        entry.label = min(found)
        if len(found) > 1 and len(set(map(classes.of, found))) > 1:
            link, key = matched[0]
            conflicts[link.table.columns[link.column][link.rows[key][0]]] |= found
    if conflicts:
        listed = some(f"{key} ({' and '.join(sorted(found))})" for key, found in conflicts.items())
        raise InputError(
            f"Conflicting labels in {some(link.table.name for link in links)}: {listed}. "
            "Keep one label for each, or give a table with a row for each file or slide."
        )


def _account(link: Link, labels: dict[str, set[str]], label_column: str, entries: list[Entry]) -> list[str]:
    table = link.table
    used = set(link.keys.values())
    spare = [key for key, found in labels.items() if found and key not in used]
    unlabelled = sum(not labels[key] for key in used)
    unit = {"image": "file"}.get(_level(link), _level(link))
    notes = [
        f"{table.name}: '{label_column}' joined by {unit} on '{table.header[link.column]}'. "
        f"Labels without an image: {len(spare):,}. Rows with images but a missing label: {unlabelled:,}."
    ]
    _refuse_lost_zeros(table, spare, (entry for entry in entries if entry.label is None))
    return notes


def _refuse_lost_zeros(table: Table, keys: Iterable[str], unmatched: Iterable[Entry]) -> None:
    """A spreadsheet turns 007 into 7. Whether those are one ID is for the user to say."""
    numbers = {key.lstrip("0"): key for key in keys if key.isdigit()}
    for entry in unmatched if numbers else ():
        for name in (entry.patient or "", entry.stem, *entry.folders):
            key = numbers.get(name.lstrip("0")) if name.isdigit() else None
            if key is not None and key != plain_id(name):
                raise InputError(
                    f"{table.name} has the ID '{key}' where the images have '{name}'. Leading zeros are part "
                    "of an ID: save the column as text, with the zeros that the images have."
                )


def _no_match(entries: list[Entry], tables: list[Table]) -> InputError:
    table = tables[0]
    keys = [index for index, name in enumerate(table.header) if columns.is_key_name(name)] or [0]
    for index in keys:
        _refuse_lost_zeros(table, table.columns[index], entries)
    shown = some(f"'{table.header[index]}' holds {table.columns[index][0]}" for index in keys)
    first = entries[0]
    whose = f", of patient {first.patient}" if first.patient else ""
    return InputError(
        f"No column of {some(table.name for table in tables)} names a file, slide, patient or folder of the "
        f"data. The first image is {first.relative}{whose}; "
        f"in the table, {shown}. If the ID is a part of the file name, pick it out with --patient REGEX."
        + ("" if first.patient else suggestion(entries))
    )
