"""Walking the user's folders, and handing each file to the reader that claims it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from search.data.readers import dicom, images, masks, slides
from search.data.samples import Excluded, Found, Reading
from search.errors import InputError
from search.walking import walk

READERS = (slides, images, dicom)
"""In the order in which they are asked: a slide may be a TIFF or a DICOM file."""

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
    left_out = masks.among([path for claims in claimed for path in claims], set(paths))
    found.excluded.extend(Excluded(path, masks.REASON) for path in sorted(left_out))
    for reader, claims in zip(READERS, claimed, strict=True):
        if wanted := [path for path in claims if path not in left_out] if left_out else claims:
            read = reader.read(wanted, reading)
            found.samples.extend(read.samples)
            found.excluded.extend(read.excluded)
    return found


def files(paths: Sequence[Path], excluded: list[Excluded]) -> Iterator[Path]:
    """Every file at or under `paths`, sorted; what cannot be entered is added to `excluded`."""
    for path in paths:
        if path.is_dir():
            yield from walk(path, lambda skipped, reason: excluded.append(Excluded(skipped, reason)))
        elif path.is_file():
            yield path
        else:
            raise InputError(f"There is no file or folder '{path}'.")
