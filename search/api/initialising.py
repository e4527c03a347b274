"""Copying a built-in space for editing."""

import shutil
from pathlib import Path

from search.errors import InputError
from search.space.shipped import SPACES


def init(space: str, out: str | Path | None = None) -> Path:
    """Copy a built-in space, by default into the working folder. Nothing is overwritten."""
    source = SPACES.find(space)
    target = Path(out or source.name)
    if target.exists():
        raise InputError(f"{target} already exists. Choose another name with --out.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(source, target))
