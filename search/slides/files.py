"""Which files are whole slides, and which of them belong to one slide."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import openslide

from search.anonymity import PERSON_TAGS, Identity, person_in, shared_ids
from search.slides.scale import stated_mpp
from search.walking import companion_folder

SLIDE_SUFFIXES = {".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide"}
TIFF_SUFFIXES = {".tif", ".tiff", ".btf"}
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp"}
DICOM_SLIDE_CLASS = b"1.2.840.10008.5.1.4.1.1.77.1.6"
LARGEST_PATCH = 8192
LARGEST_PYRAMIDAL_PATCH = 1024


@dataclass(frozen=True)
class SlideFiles:
    path: Path
    """The file to open, which names the slide."""
    parts: tuple[Path, ...]
    """Every file that holds some of it."""
    patient: str | None = None

    def stamp(self) -> str:
        """Changes when a file does, and not when the slide is moved."""
        states = sorted((state.st_size, state.st_mtime_ns) for state in map(Path.stat, self.parts))
        return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def is_slide(path: Path) -> bool:
    """Whether the file is a slide or part of a DICOM slide. A damaged SVS is one; a TIFF patch is not."""
    suffix = path.suffix.lower()
    if suffix in PICTURE_SUFFIXES:
        return False
    if suffix in TIFF_SUFFIXES:
        return _is_tiff_slide(path)
    return suffix in SLIDE_SUFFIXES or _is_dicom_slide(path)


def group(files: Iterable[Path]) -> list[SlideFiles]:
    """One entry a slide, sorted by path. A DICOM series is named by its largest file."""
    slides = []
    series: dict[tuple[Path, str, str | None], list[Path]] = {}
    people = []
    for path in sorted(set(files)):
        if companion := companion_folder(path):
            slides.append(SlideFiles(path, (path, *companion.glob("*"))))
        elif _is_dicom_slide(path):
            uid, patient, identity = _series_and_person(path)
            series.setdefault((path.parent, uid, patient), []).append(path)
            people.append((patient, identity))
        else:
            slides.append(SlideFiles(path, (path,)))
    shared = shared_ids(people)
    for (_, _, patient), parts in series.items():
        largest = max(parts, key=lambda part: part.stat().st_size)
        slides.append(SlideFiles(largest, tuple(parts), None if patient in shared else patient))
    return sorted(slides, key=lambda slide: slide.path)


def _is_dicom_slide(path: Path) -> bool:
    # The class is named in the short header that follows DICOM's 128-byte preamble.
    try:
        if not path.is_file():
            return False
        with path.open("rb", buffering=0) as file:
            start = file.read(512)
    except OSError:
        return False
    return start[128:132] == b"DICM" and DICOM_SLIDE_CLASS in start


def _series_and_person(path: Path) -> tuple[str, str | None, Identity]:
    from search.inference.dicom import pydicom  # Slow to import, and most slides are not DICOM.

    try:
        tags = ["SeriesInstanceUID", *PERSON_TAGS]
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags)
        return str(header.SeriesInstanceUID), *person_in(header)
    except Exception:
        # pydicom raises many types on damage. The file stands alone, and is reported when it is opened.
        return path.name, None, ("", "")


def _is_tiff_slide(path: Path) -> bool:
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor != "generic-tiff":
        return vendor is not None
    try:
        with openslide.OpenSlide(path) as slide:
            if slide.level_count == 1:
                return max(slide.dimensions) > LARGEST_PATCH
            return max(slide.dimensions) > LARGEST_PYRAMIDAL_PATCH or stated_mpp(slide.properties) is not None
    except openslide.OpenSlideError:
        return False
