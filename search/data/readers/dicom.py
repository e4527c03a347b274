"""DICOM scans: a few slices of each patient, chosen from the headers alone."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from search.anonymity import MOST_STUDIES, PERSON_TAGS, Identity, is_placeholder, person_in, shared_ids
from search.data.samples import Excluded, Found, Reading, Sample
from search.data.spreading import spread
from search.inference.images import DICOM_SIGNATURE_BYTES, is_dicom

NOT_CHOSEN = "not among the slices taken for its patient (data.slices_per_patient)"
MAX_FRAMES = 100_000
USUAL_HEADER_BYTES = 32_768
_OWN_TAGS = (0x0020_0013, 0x0020_0032)
"""The instance number and the position, in which the slices of a series differ."""
_TAGS = [
    *("SOPClassUID", "Modality", "ImageType", "SeriesDescription", "BurnedInAnnotation"),
    *PERSON_TAGS,
    *("StudyInstanceUID", "SeriesInstanceUID"),
    *("Rows", "NumberOfFrames", "InstanceNumber", "ImagePositionPatient", "ImageOrientationPatient"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
]
_INDEX_CLASS = "1.2.840.10008.1.3.10"
_SECONDARY_CAPTURE_CLASS = "1.2.840.10008.5.1.4.1.1.7"
_NOT_SCANS = {
    **dict.fromkeys(("SEG", "RTSTRUCT"), "DICOM segmentation"),
    **dict.fromkeys(("SR", "DOC", "KO"), "DICOM report"),
    **dict.fromkeys(("RTDOSE", "RTPLAN", "RTRECORD"), "DICOM radiotherapy plan or dose"),
    "SM": "DICOM slide that the slide reader did not take",
}
_LOCALIZER = re.compile(
    r"(?i)(?<![a-z])(?:locali[sz]er|(?:aa)?scout|topogram|scanogram|sur(?:view|vey)|loc)(?![a-z])"
)
_SCREEN = re.compile(r"(?i)screen ?(?:save|shot|capture)|dose[ _](?:report|info)")


@dataclass(frozen=True, slots=True)
class _Header:
    path: Path
    patient: str | None
    identity: Identity
    study: str
    series: str
    modality: str
    instance: int
    positions: list[float | None]
    """Of each frame, in millimetres across the slices."""


def claims(path: Path) -> bool:
    if path.suffix.lower() in (".dcm", ".dicom", ".ima"):
        return True
    try:
        with path.open("rb") as file:
            return is_dicom(file.read(DICOM_SIGNATURE_BYTES))
    except OSError:
        return False


def read(files: list[Path], reading: Reading) -> Found:
    """Up to `slices_per_patient` samples a patient, series by series in order of position.

    The number is shared equally among a patient's series. Each series is cut into as many equal parts as
    it has a share, and gives the middle slice of each.
    """
    headers, excluded = [], []
    files = sorted(files)
    for count, (path, header) in enumerate(zip(files, spread(_header, files), strict=True), 1):
        if isinstance(header, str):
            excluded.append(Excluded(path, header))
        else:
            headers.append(header)
        if count % 5000 == 0:
            reading.say(f"Read {count:,} of {len(files):,} DICOM headers")

    shared = shared_ids((header.patient, header.identity) for header in headers)
    # A lone ID over many studies is one long history or an anonymised export: every study keeps its slices.
    lone = len({h.patient for h in headers}) == 1 and len({h.study for h in headers}) > MOST_STUDIES
    if lone and not _of_one_named_person(headers):
        shared.add(headers[0].patient)
    # Folders part a series too, so that every class folder and side that a patient is in keeps some slices.
    people: dict[tuple[str | None, str], dict[tuple[str, Path], list[_Header]]] = defaultdict(dict)
    for header in headers:
        patient = None if header.patient in shared else header.patient
        person = (patient, header.study if lone or patient is None else "")
        people[person].setdefault((header.series, header.path.parent), []).append(header)
    owners = Counter(series for stacks in people.values() for series in {series for series, _ in stacks})

    samples = []
    for (patient, study), stacks in people.items():
        ordered = [_in_order(stack) for stack in stacks.values()]
        shares = _shares([len(stack) for stack in ordered], reading.data.slices_per_patient)
        for stack, share in zip(ordered, shares, strict=True):
            for part in range(share):
                header, frame = stack[(2 * part + 1) * len(stack) // (2 * share)]
                series = (
                    header.series if owners[header.series] == 1 else f"{study or patient}/{header.series}"
                )
                samples.append(Sample(header.path, header.path, frame, series, patient, header.modality))
    taken = {sample.path for sample in samples}
    return Found(samples, excluded + [Excluded(h.path, NOT_CHOSEN) for h in headers if h.path not in taken])


def _header(path: Path) -> _Header | str:
    """What the choice of slices needs, or the reason for skipping the file."""
    from search.inference.dicom import frame_attributes  # Slow to import, and much data has no DICOM.

    try:
        with path.open("rb") as file:
            if not is_dicom(file.read(DICOM_SIGNATURE_BYTES)):
                return "not a DICOM file"
            dataset = _tags(file)
        if reason := _not_a_scan(dataset):
            return reason
        frames = int(dataset.get("NumberOfFrames") or 1)
        if not 0 < frames <= MAX_FRAMES:
            return f"not within the limit of {MAX_FRAMES:,} frames a DICOM file"
        patient, identity = person_in(dataset)
        return _Header(
            path,
            patient=patient,
            identity=identity,
            study=str(dataset.get("StudyInstanceUID") or path.parent),
            series=str(dataset.get("SeriesInstanceUID") or path.parent),
            modality=str(dataset.get("Modality") or "OT"),
            instance=int(dataset.get("InstanceNumber") or 0),
            positions=[
                _position(
                    frame_attributes(dataset, frame, "PlanePositionSequence").get("ImagePositionPatient"),
                    frame_attributes(dataset, frame, "PlaneOrientationSequence").get(
                        "ImageOrientationPatient"
                    ),
                )
                for frame in range(frames)
            ],
        )
    except PermissionError:
        return "no permission to read it"
    except Exception:
        # Damage surfaces from pydicom as almost any exception.
        return "truncated or damaged DICOM header"


def _tags(file: BinaryIO) -> Any:
    """Values by keyword: a dictionary for an ordinary file that names its class, else pydicom's data set."""
    from search.inference.dicom import read_dataset, skim, tag_numbers, values_of

    file.seek(0)
    if skimmed := skim(file.read(USUAL_HEADER_BYTES), tag_numbers(*_TAGS, "SpecificCharacterSet")):
        shared = tuple(element for element in skimmed.elements if element[0] not in _OWN_TAGS)
        own = tuple(element for element in skimmed.elements if element[0] in _OWN_TAGS)
        with suppress(Exception):
            if (values := values_of(shared) | values_of(own))["SOPClassUID"]:
                return values
    file.seek(0)
    return read_dataset(file, _TAGS)


def _not_a_scan(dataset: Any) -> str | None:
    kind = str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")
    modality = dataset.get("Modality")
    if kind == _INDEX_CLASS:
        return "DICOM index file"
    if modality in _NOT_SCANS:
        return _NOT_SCANS[modality]
    if not dataset.get("Rows"):
        return "DICOM file without an image"
    image_type, description = str(dataset.get("ImageType") or ""), str(dataset.get("SeriesDescription") or "")
    sectional = modality in ("CT", "MR", "PT")
    # Digitised films and converted scans are secondary captures too, and are wanted.
    if kind.startswith(_SECONDARY_CAPTURE_CLASS) and (
        dataset.get("BurnedInAnnotation") == "YES"
        or (sectional and ("SECONDARY" in image_type or "ImagePositionPatient" not in dataset))
    ):
        return "DICOM screen capture"
    if _SCREEN.search(f"{image_type} {description}"):
        return "DICOM screen capture"
    # MR localizers are rarely marked as such except in their description.
    if _LOCALIZER.search(image_type) or (sectional and _LOCALIZER.search(description)):
        return "DICOM localizer"
    return None


def _position(corner: Any, axes: Any) -> float | None:
    try:
        # The triple product: the corner's distance along the normal of the image plane.
        return float(np.linalg.det(np.array([*(axes or (1, 0, 0, 0, 1, 0)), *corner], float).reshape(3, 3)))
    except (TypeError, ValueError):
        return None


def _of_one_named_person(headers: list[_Header]) -> bool:
    identities = {header.identity for header in headers}
    return len(identities) == 1 and not all(map(is_placeholder, identities.pop()))


def _in_order(stack: list[_Header]) -> list[tuple[_Header, int]]:
    """Every frame, by position if all have one, and otherwise by instance number."""
    frames = [(header, frame) for header in stack for frame in range(len(header.positions))]
    frames.sort(key=lambda item: item[0].instance)
    if all(None not in header.positions for header in stack):
        frames.sort(key=lambda item: item[0].positions[item[1]] or 0)
    return frames


def _shares(lengths: list[int], total: int) -> list[int]:
    """Equal shares of the total. What a short series cannot use, and any remainder, goes to longer ones."""
    shares = [0] * len(lengths)
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], total // (len(lengths) - done))
        total -= shares[index]
    return shares
