"""Every move of a model's champion alias, kept as tags of the registered model."""

import getpass
from datetime import UTC, datetime
from typing import Literal

from mlflow import MlflowClient
from pydantic import BaseModel

from search.errors import InputError, SearchError
from search.tracking.registry import CHAMPION

TAG = "move."
LONGEST_REASON = 3000

Kind = Literal["promotion", "forced promotion", "rollback", "moved by hand"]


class Move(BaseModel, frozen=True):
    kind: Kind
    before: int | None
    after: int | None
    """Versions; None is no champion."""
    who: str
    when: datetime
    why: str


class History:
    """The alias is the truth. If someone moved it by hand, that becomes a move of its own."""

    def __init__(self, client: MlflowClient, name: str) -> None:
        self._client, self._name = client, name
        self.champion, tags = self._read()
        self.moves = [Move.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(TAG)]
        self._stored = len(self.moves)
        if (recorded := self.moves[-1].after if self.moves else None) != self.champion:
            why = "found when the history was next read"
            self.moves.append(
                Move(
                    kind="moved by hand",
                    before=recorded,
                    after=self.champion,
                    who="unknown",
                    when=_now(),
                    why=why,
                )
            )

    def move(self, kind: Kind, version: int | None, why: str) -> Move:
        if self._read()[0] != self.champion:
            raise SearchError(
                f"The champion of '{self._name}' changed meanwhile. Nothing was moved; try again."
            )
        move = Move(
            kind=kind,
            before=self.champion,
            after=version,
            who=getpass.getuser(),
            when=_now(),
            why=why[:LONGEST_REASON],
        )
        if version is None:
            self._client.delete_registered_model_alias(self._name, CHAMPION)
        else:
            self._client.set_registered_model_alias(self._name, CHAMPION, str(version))
        self.moves.append(move)
        for number in range(self._stored, len(self.moves)):
            self._client.set_registered_model_tag(
                self._name, f"{TAG}{number + 1:05}", self.moves[number].model_dump_json()
            )
        self.champion, self._stored = version, len(self.moves)
        return move

    def last_standing(self) -> Move:
        """The latest move that no rollback has undone."""
        standing: list[Move] = []
        for move in self.moves:
            standing = standing[:-1] if move.kind == "rollback" else [*standing, move]
        if not standing:
            raise InputError(f"'{self._name}' has no move to undo.")
        return standing[-1]

    def _read(self) -> tuple[int | None, dict[str, str]]:
        model = self._client.get_registered_model(self._name)
        return int(model.aliases[CHAMPION]) if CHAMPION in model.aliases else None, model.tags


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
