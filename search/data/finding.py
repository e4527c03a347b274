"""Walking the user's folders, and handing each file to the reader that claims it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from search.data.readers import dicom, images, slides
from search.data.samples import Excluded, Found, Reading
from search.errors import InputError

READERS = (slides, images, dicom)
"""In the order in which they are asked: a slide may be a TIFF or a DICOM file."""

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "_overviews"}
NOT_IMAGES = {".csv", ".tsv", ".xlsx", ".json", ".txt", ".md"}


def find(paths: Sequence[Path], reading: Reading) -> Found:
    """The samples in these files and folders."""
    found = Found()
    claimed: list[list[Path]] = [[] for _ in READERS]
    for path in files(paths, found.excluded):
        for reader, claims in zip(READERS, claimed, strict=True):
            if reader.claims(path):
                claims.append(path)
                break
        else:
            if path.suffix.lower() not in NOT_IMAGES:
                found.excluded.append(Excluded(path, "not a PNG, JPEG, TIFF, BMP, slide or DICOM file"))
    for reader, claims in zip(READERS, claimed, strict=True):
        if claims:
            read = reader.read(claims, reading)
            found.samples.extend(read.samples)
            found.excluded.extend(read.excluded)
    return found


def files(paths: Sequence[Path], excluded: list[Excluded]) -> Iterator[Path]:
    """Every file at or under `paths`, sorted; what cannot be entered is added to `excluded`."""
    for path in paths:
        if path.is_dir():
            yield from _walk(path, frozenset(), excluded)
        elif path.is_file():
            yield path
        else:
            raise InputError(f"There is no file or folder '{path}'.")


def _walk(folder: Path, ancestors: frozenset[Path], excluded: list[Excluded]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:
        excluded.append(Excluded(folder, "a link back to a folder that contains it"))
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        excluded.append(Excluded(folder, f"cannot be opened: {error.strerror}"))
        return
    visible = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in CLUTTER]
    folders = []
    companions = set()
    for entry in visible:
        path = folder / entry.name
        try:
            is_file, is_folder = entry.is_file(), entry.is_dir()
        except OSError:
            is_file = is_folder = False
        if is_file:
            companions.add(slides.companion_folder(path))
            yield path
        elif is_folder:
            folders.append(path)
        else:
            excluded.append(Excluded(path, "a broken link, or not a regular file"))
    for path in folders:
        if path not in companions:
            yield from _walk(path, ancestors | {real}, excluded)
