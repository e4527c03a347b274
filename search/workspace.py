"""The folder that holds searches, caches, and what must stay the same from one search to the next."""

import hashlib
import hmac
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from filelock import FileLock

from search.errors import InputError, nearest
from search.storage import atomic, read_csv, read_json, write_json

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

    def predictions(self, trial: int, fold: int) -> Path:
        return self.path / "trials" / f"{trial:04}" / f"fold-{fold}.npy"

    def weights(self, trial: int, fold: int) -> Path:
        return self.predictions(trial, fold).with_suffix(".npz")


class Workspace:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.cache = self.path / "_cache"
        self._lock = FileLock(self.cache / "workspace.lock")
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
        records = sorted(self.path.glob("*/search.json"), key=lambda record: read_json(record)["started"])
        return [SearchFolder(record.parent) for record in records]

    def find(self, name: str) -> SearchFolder:
        if name not in (names := [folder.name for folder in self.searches()]):
            hint = nearest(name, names) if names else "It holds none yet."
            raise InputError(f"There is no search named '{name}' in {self.path}. {hint}")
        return SearchFolder(self.path / name)

    def create(self, name: str | None, stem: str) -> SearchFolder:
        """A new search's folder, under `name` or else under `stem` and the next free number."""
        with self._lock:
            numbered = (f"{stem}-{number}" for number in count(1))
            name = name or next(free for free in numbered if not (self.path / free).exists())
            self.check_name(name)
            (self.path / name).mkdir()
        return SearchFolder(self.path / name)

    @contextmanager
    def sides(self) -> Iterator[dict[str, str]]:
        """Each patient's side so far. Nobody else assigns any meanwhile, and additions are stored."""
        path = self.path / "_sides.json"
        with self._lock:
            stored = read_json(path)["sides"] if path.exists() else {}
            sides = dict(stored)
            yield sides
            if len(sides) > len(stored):
                write_json(path, {"sides": sides | stored})

    def count_test_use(self, pseudonyms: set[str]) -> int:
        """Note that these patients were scored; returns how often the most used of them now has been."""
        path = self.path / "_test_uses.json"
        with self._lock:
            uses = Counter(read_json(path)["uses"] if path.exists() else {})
            uses.update(pseudonyms)
            write_json(path, {"uses": uses})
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
        with self._lock:
            if not path.exists():
                with atomic(path) as scratch:
                    scratch.touch(mode=0o600)
                    scratch.write_text(secrets.token_hex(32))
        return path.read_bytes().strip()
