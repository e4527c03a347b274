"""Plain image files: one sample each."""

from pathlib import Path

from search.data.samples import Found, Reading, Sample

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}


def claims(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read(files: list[Path], reading: Reading) -> Found:
    return Found([Sample(path, path) for path in files])
