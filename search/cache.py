"""The workspace's cache: what it holds, keeping it within its limit, and clearing it."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from search.errors import InputError
from search.storage import digest, read_json, remove, write_json
from search.workspace import Workspace

LIMITED = ("pixels", "tiles")
"""Activations have a limit of their own, which a search keeps to while it runs."""
PARTS = (*LIMITED, "activations", "facts")
DEFAULT_LIMIT_GB = 100.0


class Cache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.cache
        self._settings = workspace.path / "_cache.json"

    @property
    def limit_gb(self) -> float:
        return read_json(self._settings)["limit_gb"] if self._settings.exists() else DEFAULT_LIMIT_GB

    def set_limit(self, gigabytes: float) -> None:
        write_json(self._settings, {"limit_gb": gigabytes})
        self._trim()

    def sizes(self) -> dict[str, int]:
        return {part: _bytes(self._folder / part) for part in PARTS}

    def clear(self) -> None:
        with self._workspace.lock:
            if self._in_use():
                raise InputError("Another command is using the cache. Clear it once that has ended.")
            for path in (*(self._folder / part for part in PARTS), *self._folder.glob(".*")):
                remove(path)

    @contextmanager
    def using(self) -> Iterator[None]:
        """Nothing is removed while any command is in this block; the last to leave it applies the limit."""
        claim = FileLock(self._folder / "users" / f"{uuid.uuid4().hex}.lock")
        with self._workspace.lock:
            claim.acquire()
        try:
            yield
        finally:
            claim.release()
        self._trim()

    def remembered(self, key: object, compute: Callable[[], Any]) -> Any:
        """What `compute` gave before for an equal key. It must give plain JSON."""
        path = self._folder / "facts" / f"{digest(key)}.json"
        if not path.exists():
            write_json(path, {"value": compute()})
        return read_json(path)["value"]

    def _in_use(self) -> bool:
        claims = self._folder / "users"
        for path in claims.glob("*.lock"):
            with suppress(Timeout), FileLock(path, timeout=0):
                path.unlink(missing_ok=True)
        return any(claims.glob("*.lock"))

    def _trim(self) -> None:
        """Remove what was used longest ago, and what killed commands left half written."""
        with self._workspace.lock:
            if self._in_use():
                return
            entries = [entry for part in LIMITED for entry in (self._folder / part).glob("*")]
            room = self.limit_gb * 1e9
            for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
                if entry.name.startswith(".") or (room := room - _bytes(entry)) < 0:
                    remove(entry)


def _bytes(path: Path) -> int:
    with suppress(FileNotFoundError):
        return sum(map(_bytes, path.iterdir())) if path.is_dir() else path.stat().st_size
    return 0
