"""Whose image each sample is."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache

from search.anonymity import MOST_STUDIES
from search.data.labels.entries import Entry, usable
from search.data.labels.kinship import OWN_PATIENT_BY_NAME, OWN_PATIENT_BY_PATH, refuse_shared_patients
from search.data.labels.namings import known_patient, patient_id, plain_id, slide_of_tile
from search.data.labels.suggestions import how_to_give_patients, suggestion
from search.errors import InputError, some

FROM_DICOM = "DICOM headers"
FROM_SLIDES = "slide names, each slide being one patient"
# A few stray files are left out; more than this share means that the rule itself is wrong.
_STRAY_SHARE = 0.1


def from_column(name: str) -> str:
    return f"the table's column '{name}'"


def find_slides(entries: list[Entry]) -> None:
    tiles = []
    for entry in entries:
        if entry.sample.modality == "SM":
            entry.slide_name, entry.tiled = entry.stem, True
        elif slide := slide_of_tile(entry.name):
            entry.slide, entry.slide_name, entry.tiled = slide, slide, True
            tiles.append(entry)
    if tiles:
        _apply_records(tiles)


def _apply_records(tiles: list[Entry]) -> None:
    """The tiler's record tells namesakes apart, and keeps the patient of a DICOM slide."""
    from search.slides.folder import read_record  # it loads the image libraries

    record_of = cache(read_record)
    for tile in tiles:
        if (record := record_of(tile.sample.path.parent)) and record.name == tile.slide_name:
            tile.slide, tile.sample = record.source, replace(tile.sample, patient=record.patient)


def forget_lone_id(entries: list[Entry]) -> None:
    """One patient cannot be trained on, so the only DICOM ID of many series is taken for an anonymiser's."""
    counts = Counter(entry.sample.patient for entry in entries if entry.sample.patient)
    series = {entry.slide for entry in entries if entry.sample.patient}
    if len(counts) == 1 and counts.total() > len(entries) / 2 and len(series) > MOST_STUDIES:
        for entry in entries:
            entry.sample = replace(entry.sample, patient=None)


def from_files(entries: list[Entry]) -> None:
    """Sets the patients that DICOM headers and well-known namings give."""
    in_folders = cache(lambda folders: known_patient("/".join(folders)))
    for entry in entries:
        if entry.sample.patient:
            entry.patient, entry.patient_from = patient_id(entry.sample.patient), FROM_DICOM
        elif known := known_patient(entry.name) or in_folders(entry.folders):
            entry.patient, entry.patient_from = known[0], f"{known[1]} names"


def from_pattern(entries: list[Entry], text: str, hint: str) -> None:
    """Sets patients from the user's pattern alone. `hint` is added if it matches no file."""
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise InputError(f"--patient '{text}' is not a valid regular expression: {error}.{hint}") from None
    names = pattern.groupindex
    group = names.get("patient") or names.get("slide") or min(pattern.groups, 1)
    spelt = cache(patient_id)
    source = FROM_SLIDES if text in (OWN_PATIENT_BY_NAME, OWN_PATIENT_BY_PATH) else "the --patient pattern"
    for entry in entries:
        match = entry.search(pattern)
        if not match or not (match[group] or "").strip():
            continue
        entry.patient, entry.patient_from = spelt(match[group]), source
        if "slide" in names and match["slide"]:
            entry.slide_name = match["slide"]
            slide = plain_id(match["slide"])
            # Slides are often numbered within their patient.
            entry.slide = f"{entry.patient}/{slide}" if "patient" in names else slide
    if not any(entry.patient for entry in entries):
        raise InputError(
            f"--patient '{text}' matches no file, such as {entries[0].relative}.{hint}{suggestion(entries)}"
        )


def from_slides(entries: list[Entry]) -> None:
    """A slide that names no patient stands for one, unless there are signs that slides share patients."""
    unknown = [entry for entry in usable(entries) if entry.patient is None and entry.slide_name]
    refuse_shared_patients(unknown)
    spelt = cache(plain_id)
    for entry in unknown:
        entry.patient, entry.patient_from = spelt(entry.slide_name), FROM_SLIDES


def require(entries: list[Entry], option: str | None) -> None:
    """Leaves out stray samples that have no patient, and refuses data in which many have none."""
    entries = usable(entries)
    unknown = [entry for entry in entries if entry.patient is None]
    if len(unknown) <= _STRAY_SHARE * len(entries):
        for entry in unknown:
            entry.reason = (
                "--patient gives no ID for it" if option else "no patient ID, unlike the other files"
            )
        return
    which = "any of the" if len(unknown) == len(entries) else f"{len(unknown):,} of the"
    cause = f"--patient '{option}' gives no ID" if option else "No patient ID was found"
    examples = some(dict.fromkeys(entry.relative for entry in unknown), 2)
    anonymous = " The DICOM PatientID is blank, a placeholder, or shared by different people."
    raise InputError(
        f"{cause} for {which} {len(entries):,} images ({examples})."
        f"{anonymous if unknown[0].is_scan and not option else ''}\n"
        "Scores hold on new patients only if each patient's images stay together, so give one of:\n"
        + how_to_give_patients(entries)
    )
