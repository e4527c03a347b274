"""Writing stored files whole or not at all, and reading them back by format version."""

import csv
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from search.errors import InputError

FORMAT = 1


@contextmanager
def atomic(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    What cannot be made again is `durable`: it reaches the disk first, so that a power cut cannot empty it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """A file or a folder, if it is still there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path, durable=True) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, **content}, indent=1), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    if (version := content.pop("format")) > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer oncosearch. Upgrade to open it.")
    return content


def digest(*parts: object) -> str:
    """A short name that is equal for equal parts, which must print the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        print_csv(file, rows)


def print_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def read_csv(path: Path) -> Iterator[dict[str, str]]:
    """The rows of a table that `write_csv` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {name: cell[1:] if _as_text(cell[1:]) == cell else cell for name, cell in row.items()}
