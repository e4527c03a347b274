"""Giving every sample its label and its patient, from folders, tables and file names."""

import gc
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from search.data.labels import columns, patients
from search.data.labels.classes import Classes
from search.data.labels.entries import Entry, entries_of, usable
from search.data.labels.folders import label_by_folder
from search.data.labels.joining import label_by_table
from search.data.labels.sides import find_sides
from search.data.labels.tables import Table, read_tables
from search.data.samples import Excluded, Found, Labelled, Sample
from search.errors import InputError, nearest, some
from search.space.data import DataSettings

MAX_CLASSES = 100


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Labelling makes several objects a file and no cycles, and searching them takes a fifth of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@_collector_paused()
def label(
    found: Found,
    root: Path,
    tables: Sequence[Path],
    label_column: str | None,
    patient: str | None,
    settings: DataSettings,
) -> Labelled:
    """Labels one or more samples whose sources lie under `root`, keeping their order.

    `patient` is the --patient option. The result's excluded files include those of `found`.
    """
    if label_column and not tables:
        raise InputError("--label-column names a column of a table; give the table with --labels.")
    read = [table for path in dict.fromkeys(tables) for table in read_tables(path)]
    independent = patient is not None and patient.casefold() == "none"
    option = None if independent else patient

    entries = entries_of(found.samples, root)
    side_depth = find_sides(entries)
    patients.find_slides(entries)
    patients.forget_lone_id(entries)
    in_column = _identify(entries, read, option)
    origins: dict[str, int] = {}
    if read:
        joined = label_by_table(entries, root, read, label_column, option, settings)
        classes, level, label_column, notes = joined.classes, joined.level, joined.label_column, joined.notes
        origins = joined.tables
    else:
        notes = label_by_folder(entries, root, side_depth, take_patients=option is None)
        classes = Classes(Counter(entry.label for entry in entries if entry.label), None, settings)
        level = "patient" if all(entry.is_scan for entry in usable(entries)) else "image"

    dropped = {label for label in {entry.label for entry in entries} if label and classes.of(label) is None}
    for entry in entries:
        if entry.label in dropped:
            entry.reason = "its class is dropped by data.drop"
        if independent or (in_column and entry.patient_from not in in_column):
            entry.patient = None
    if patient is None:
        patients.from_slides(entries)
    if not independent:
        patients.require(entries, option)

    kept = usable(entries)
    names, ordered = classes.arrange({entry.label for entry in kept if entry.label})
    _check_count(names, entries)
    for entry in kept:
        entry.label = classes.of(entry.label or "")
    sources = sorted({entry.patient_from or "" for entry in kept})
    if patients.FROM_SLIDES in sources:
        notes.append("Each slide counts as one patient. If some patients have several, give --patient.")
    # A slide or a multi-frame file is many samples, but one file to its owner.
    left_out = dict.fromkeys(Excluded(e.sample.source, e.reason) for e in entries if e.reason)
    return Labelled(
        samples=[entry.finished() for entry in kept],
        excluded=[*found.excluded, *left_out],
        classes=names,
        ordered=ordered,
        level="slide" if level == "image" and all(entry.tiled for entry in kept) else level,
        label_column=label_column,
        patients_from=None if independent else " and ".join(sources),
        notes=tuple(notes),
        tables=origins,
    )


def identify(samples: list[Sample], pattern: str | None, need_patients: bool) -> list[Sample]:
    """The same samples with the slides and patients that their names tell, for data that has no labels."""
    entries = entries_of(samples, Path(os.path.commonpath({sample.source.parent for sample in samples})))
    patients.find_slides(entries)
    _identify(entries, [], pattern)
    if need_patients:
        patients.from_slides(entries)
        if unknown := [entry.relative for entry in entries if entry.patient is None]:
            raise InputError(
                f"No patient ID was found for {some(unknown, 2)}. Give a pattern with --patient."
            )
    return [entry.finished() for entry in entries]


def _identify(entries: list[Entry], tables: list[Table], option: str | None) -> set[str]:
    """Sets the patients that need no table. Returns the sources that --patient COLUMN allows."""
    named = {
        patients.from_column(table.header[index])
        for table in tables
        if option and (index := columns.find(table, option)) is not None
    }
    if option is None or named:
        patients.from_files(entries)
    else:
        header = [name for table in tables for name in table.header]
        hint = f" Nor is it a column of the table. {nearest(option, header)}" if tables else ""
        patients.from_pattern(entries, option, hint)
    return named


def _check_count(names: tuple[str, ...], entries: list[Entry]) -> None:
    if len(names) < 2:
        have = f"all labelled images are '{names[0]}'" if names else "no image has a label"
        reasons = _counted(entry.reason for entry in entries if entry.reason)
        raise InputError(f"At least two classes are needed, but {have}.{reasons}")
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"The labels make {len(names):,} classes ({some(names, 3)}); the limit is {MAX_CLASSES}. "
            "They look like IDs or measurements: give the classes with --labels and --label-column."
        )


def _counted(reasons: Iterable[str]) -> str:
    counts = Counter(reasons).most_common()
    return f" Left out: {some(f'{reason} ({count:,})' for reason, count in counts)}." if counts else ""
