"""The folder that holds searches, caches, and what must stay the same from one search to the next."""

import hashlib
import hmac
import re
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from search.errors import InputError, nearest
from search.storage import atomic, read_csv, read_json, remove, write_json

NAME = re.compile(r"[^\W_][\w.-]{0,99}")


@dataclass(frozen=True)
class SearchFolder:
    """Where one search keeps its files."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def record(self) -> Path:
        return self.path / "search.json"

    @property
    def course(self) -> Path:
        return self.path / "course.json"

    @property
    def inventory(self) -> Path:
        return self.path / "inventory.csv"

    @property
    def samples(self) -> Path:
        return self.path / "samples.csv"

    @property
    def cohort(self) -> Path:
        return self.path / "cohort.npz"

    @property
    def study(self) -> Path:
        return self.path / "study.db"

    @property
    def test_predictions(self) -> Path:
        return self.path / "test.npy"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def test_pseudonyms(self) -> set[str]:
        return {row["pseudonym"] for row in read_csv(self.samples) if row["fold"] == "test"}

    def trial(self, trial: int) -> Path:
        return self.path / "trials" / f"{trial:04}"

    def predictions(self, trial: int, fold: int) -> Path:
        return self.trial(trial) / f"fold-{fold}.npy"

    def weights(self, trial: int, fold: int) -> Path:
        return self.predictions(trial, fold).with_suffix(".npz")

    def refit_weights(self, trial: int) -> Path:
        return self.trial(trial) / "refit.npz"

    @property
    def is_running(self) -> bool:
        try:
            with self._lock.acquire(timeout=0):
                return False
        except Timeout:
            return True

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """One process at a time works on a search. What a killed one left half written is removed."""
        try:
            held = self._lock.acquire(timeout=2)
        except Timeout:
            raise InputError(f"The search '{self.name}' is running in another process.") from None
        with held:
            for leftover in list(self.path.glob("**/.*")):
                remove(leftover)
            yield

    @property
    def _lock(self) -> FileLock:
        return FileLock(self.path / "running.lock")


class Workspace:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.cache = self.path / "_cache"
        self.lock = FileLock(self.cache / "workspace.lock")
        if not self.path.exists():
            self.path.mkdir(parents=True, exist_ok=True)
            # It will hold patient IDs and pixels, and often lies inside a repository.
            (self.path / ".gitignore").write_text("*\n")
        self.cache.mkdir(exist_ok=True)

    def check_name(self, name: str) -> None:
        if not NAME.fullmatch(name):
            raise InputError(f"A search's name is made of letters, digits, '.', '-' and '_'; got '{name}'.")
        if (self.path / name).exists():
            raise InputError(
                f"There is already a search named '{name}' in {self.path}. Choose another --name."
            )

    def searches(self) -> list[SearchFolder]:
        """Oldest first."""
        records = sorted(self.path.glob("[!_]*/search.json"), key=lambda record: read_json(record)["started"])
        return [SearchFolder(record.parent) for record in records]

    def find(self, name: str) -> SearchFolder:
        if name not in (names := [folder.name for folder in self.searches()]):
            hint = nearest(name, names) if names else "It holds none yet."
            raise InputError(f"There is no search named '{name}' in {self.path}. {hint}")
        return SearchFolder(self.path / name)

    def create(self, name: str | None, stem: str, fill: Callable[[SearchFolder], None]) -> SearchFolder:
        """A new search's folder, under `name` or else under `stem` and the next free number.

        It appears only once `fill` has written it, so every search that can be seen can be resumed.
        """
        with tempfile.TemporaryDirectory(prefix=".", dir=self.cache) as scratch:
            (draft := Path(scratch, "search")).mkdir()
            fill(SearchFolder(draft))
            with self.lock:
                numbered = (f"{stem}-{number}" for number in count(1))
                name = name or next(free for free in numbered if not (self.path / free).exists())
                self.check_name(name)
                return SearchFolder(Path(shutil.move(draft, self.path / name)))

    @contextmanager
    def sides(self) -> Iterator[dict[str, str]]:
        """Each patient's side so far. Nobody else assigns any meanwhile, and additions are stored."""
        path = self.path / "_sides.json"
        with self.lock:
            stored = read_json(path)["sides"] if path.exists() else {}
            sides = dict(stored)
            yield sides
            if len(sides) > len(stored):
                write_json(path, {"sides": sides | stored})

    def count_test_use(self, pseudonyms: set[str], occasion: str | None = None) -> int:
        """Note that these patients were scored; returns how often the most used of them now has been.

        An `occasion` is counted once, however often the work is taken up again.
        """
        path = self.path / "_test_uses.json"
        with self.lock:
            stored = read_json(path) if path.exists() else {}
            uses, counted = Counter[str](stored.get("uses", {})), stored.get("occasions", [])
            if occasion not in counted:
                uses.update(pseudonyms)
                write_json(path, {"uses": uses, "occasions": [*counted, occasion] if occasion else counted})
        return max(uses[pseudonym] for pseudonym in pseudonyms)

    @property
    def key_id(self) -> str:
        """Tells whether two workspaces share a key, without revealing it."""
        return self.pseudonyms([""])[0]

    def pseudonyms(self, names: Iterable[str]) -> list[str]:
        """Keyed hashes, which only a workspace with the same `_key` file can repeat."""
        return [
            hmac.digest(self._key, name.encode(errors="replace"), hashlib.sha256).hex()[:24] for name in names
        ]

    @cached_property
    def _key(self) -> bytes:
        path = self.path / "_key"
        with self.lock:
            if not path.exists():
                with atomic(path, durable=True) as scratch:
                    scratch.touch(mode=0o600)
                    scratch.write_text(secrets.token_hex(32))
        return path.read_bytes().strip()
