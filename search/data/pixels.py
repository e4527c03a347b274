"""The pixel store: every sample decoded once, as memory-mapped uint8 that all workers share."""

import hashlib
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from search.data import copies
from search.data.samples import Sample
from search.data.spreading import spread
from search.errors import SearchError
from search.inference.images import UnreadableImage, decode, resize
from search.storage import atomic, digest

USUAL_LARGEST_SIZE = 256
INDEX_LAYOUT = 2


@dataclass(frozen=True)
class PixelStore:
    """Each array has one entry for each sample that was given, in that order."""

    path: Path
    """A .npy file of shape (samples, size, size, 3), named by its content."""
    size: int
    digests: np.ndarray
    """Of the decoded pixels, at their own size."""
    shapes: np.ndarray
    """(samples, 2): that height and width."""
    copies: np.ndarray
    """Equal for copies of one picture."""
    faults: dict[int, str]
    """Why a sample has no usable pixels."""


def read(sample: Sample, ct_window: str) -> np.ndarray:
    return _read(str(sample.path), sample.frame, ct_window)


def _read(path: str, frame: int, ct_window: str) -> np.ndarray:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return decode(file.read(), frame, ct_window)
    except OSError as error:
        raise UnreadableImage(f"cannot be opened: {error.strerror}") from error


def content_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()[:32]


Decoded = tuple[np.ndarray, str, tuple[int, ...]]
"""Resized pixels, then the digest and the height and width of the image at its own size."""


def decoded(samples: Sequence[Sample], size: int, ct_window: str) -> Iterator[Decoded | str]:
    """For each sample in turn, its pixels at `size`, or else what is wrong with it."""
    # Text reaches another process several times faster than a Path does.
    places = [(str(sample.path), sample.frame) for sample in samples]
    return spread(partial(_decoded, size=size, ct_window=ct_window), places)


def _decoded(place: tuple[str, int], size: int, ct_window: str) -> Decoded | str:
    try:
        pixels = _read(*place, ct_window)
    except UnreadableImage as error:
        return str(error)
    return resize(pixels, size), content_digest(pixels), pixels.shape[:2]


def store(
    samples: Sequence[Sample], wanted_size: int, ct_window: str, cache: Path, say: Callable[[str], None]
) -> PixelStore:
    """The store for these samples; it is decoded only if a file or a setting has changed.

    Processes that build the same store at once each put equal, whole files in place.
    """
    largest = max(USUAL_LARGEST_SIZE, wanted_size)
    index = (
        cache / f"{digest(INDEX_LAYOUT, largest, ct_window, [_identity(sample) for sample in samples])}.npz"
    )
    # The cache may have lost either file, and a power cut may have emptied one.
    with suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        cached = _load(index)
        np.load(cached.path, mmap_mode="r")
        # The least recently used leave the cache first.
        with suppress(PermissionError):
            os.utime(index)
            os.utime(cached.path)
        return cached
    say(f"Decoding {len(samples):,} images")
    _build(samples, min(_typical_size(samples, ct_window), largest), ct_window, index)
    return _load(index)


def _identity(sample: Sample) -> tuple[object, ...]:
    status = os.stat(path := str(sample.path))  # noqa: PTH116
    return path, sample.frame, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _typical_size(samples: Sequence[Sample], ct_window: str) -> int:
    sides = []
    for sample in samples[:: max(1, len(samples) // 32)]:
        with suppress(UnreadableImage):
            sides.append(max(read(sample, ct_window).shape[:2]))
    return max(copies.THUMBNAIL, int(np.median(sides or [0])))


def _build(samples: Sequence[Sample], size: int, ct_window: str, index: Path) -> None:
    shape = (len(samples), size, size, 3)
    digests = np.zeros(len(samples), "S32")
    thumbnails = np.zeros((len(samples), copies.THUMBNAIL, copies.THUMBNAIL), np.uint8)
    shapes = np.zeros((len(samples), 2), np.int32)
    faults = {}
    unnamed = index.with_name(f"{uuid.uuid4().hex}.npy")
    with atomic(unnamed) as scratch, scratch.open("wb") as file:
        if shutil.disk_usage(index.parent).free < np.prod(shape):
            raise SearchError(
                f"The decoded images need {np.prod(shape) / 1e9:.1f} GB free in {index.parent}."
            )
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for row, result in enumerate(decoded(samples, size, ct_window)):
            if isinstance(result, str):
                faults[row], pixels = result, np.zeros(shape[1:], np.uint8)
            else:
                pixels, digests[row], shapes[row] = result
                thumbnails[row] = copies.thumbnail(pixels)
                if np.ptp(thumbnails[row]) == 0 and (pixels == pixels[0, 0]).all():
                    faults[row] = "blank: one colour throughout"
            file.write(pixels.tobytes())
    path = unnamed.replace(index.with_name(f"{digest(size, digests.tobytes())}.npy"))
    with atomic(index) as scratch:
        np.savez(
            scratch,
            name=path.name,
            size=size,
            digests=digests,
            shapes=shapes,
            copies=copies.cluster(thumbnails, digests),
            faulty=np.array(list(faults), int),
            reasons=np.array(list(faults.values()), str),
        )


def _load(index: Path) -> PixelStore:
    with np.load(index) as stored:
        faults = dict(zip(stored["faulty"].tolist(), stored["reasons"].tolist(), strict=True))
        path = index.with_name(str(stored["name"]))
        digests = stored["digests"].view(np.uint8).astype(np.uint32).view("U32")  # ASCII, so merely widened
        return PixelStore(path, int(stored["size"]), digests, stored["shapes"], stored["copies"], faults)
