"""The one walk through a user's folders, with its rules for clutter and links."""

import os
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

OVERVIEWS = "_overviews"
"""Where `search tile` puts pictures that are not data."""
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", OVERVIEWS}
MRXS = ".mrxs"


def companion_folder(path: Path) -> Path | None:
    """The folder that holds the pixels of an MRXS file."""
    return path.with_suffix("") if path.suffix.lower() == MRXS else None


def walk(folder: Path, skip: Callable[[Path, str], None]) -> Iterator[Path]:
    """Files at any depth, by name, a folder's own first. Links are followed.

    Hidden names, clutter and companion folders are passed over. `skip` gets what cannot be entered, and why.
    """
    return _walk(folder, frozenset(), skip)


def _walk(folder: Path, ancestors: frozenset[Path], skip: Callable[[Path, str], None]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:
        skip(folder, "a link back to a folder that contains it")
        return
    try:
        entries = sorted(os.scandir(folder), key=attrgetter("name"))
    except OSError as error:
        skip(folder, f"cannot be opened: {error.strerror}")
        return
    visible = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in CLUTTER]
    folders = []
    companions = set()
    for entry in visible:
        path = folder / entry.name
        try:
            is_file = entry.is_file()
            is_folder = not is_file and entry.is_dir()
        except OSError:
            is_file = is_folder = False
        if is_file:
            if entry.name.lower().endswith(MRXS):
                companions.add(companion_folder(path))
            yield path
        elif is_folder:
            folders.append(path)
        else:
            skip(path, "a broken link, or not a regular file")
    for path in folders:
        if path not in companions:
            yield from _walk(path, ancestors | {real}, skip)
