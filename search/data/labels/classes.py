"""From labels as they are spelt to classes: one name each, merged, dropped and put in order."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from search.data.labels import stages
from search.data.labels.spelling import class_key, shown
from search.errors import InputError, nearest
from search.space.data import DataSettings


class Classes:
    """The classes of some labels, given with how often each spelling occurs."""

    def __init__(self, spellings: Counter[str], column: str | None, settings: DataSettings) -> None:
        self._column = column
        self._sub_stages = settings.sub_stages
        self._demands_classes = settings.demands_classes
        self._staged = stages.are_stages(spellings, column)
        # A class goes by its commonest spelling.
        self._names: dict[str, str] = {}
        for spelling in sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling)):
            name = self._tidy(spelling)
            self._names.setdefault(self._key(name), name)
        self._becomes = self._rules(settings)
        self._unmerged = {spelling: self._names[self._key(self._tidy(spelling))] for spelling in spellings}

    def of(self, spelling: str) -> str | None:
        """The class of one of the labels; None if it is dropped."""
        name = self._unmerged[spelling]
        return self._becomes.get(name, name)

    def arrange(self, spellings: Collection[str]) -> tuple[tuple[str, ...], bool]:
        """The classes of these labels in their natural order, and whether they are stages or grades."""
        members: dict[str, set[str]] = {}
        for spelling in spellings:
            if (name := self.of(spelling)) is not None:
                members.setdefault(name, set()).add(self._unmerged[spelling])
        ranks = self._ranks(set().union(*members.values()))
        if not ranks:
            return tuple(sorted(members, key=_natural)), False
        spans = {name: sorted(ranks[member] for member in inside) for name, inside in members.items()}
        order = sorted(members, key=lambda name: (spans[name], _natural(name)))
        return tuple(order), all(spans[low][-1] < spans[high][0] for low, high in pairwise(order))

    def _ranks(self, names: set[str]) -> dict[str, stages.Rank]:
        """A rank for every name, or nothing."""
        ranks: dict[str, stages.Rank] = {}
        healthy = {name for name in names if stages.is_healthy(name)}
        for name in names - healthy:
            rank = stages.stage_rank(name) if self._staged else stages.grade_rank(name, self._column)
            if rank is None:
                return {}
            ranks[name] = rank
        return ranks | dict.fromkeys(healthy, (-1,)) if len(ranks) > 1 else {}

    def _tidy(self, spelling: str) -> str:
        if self._staged and (stage := stages.stage(spelling)):
            return "".join(stage) if self._sub_stages else stage[0]
        # A column of whole numbers with gaps is often saved as 1.0, 2.0.
        return re.sub(r"^(\d+)[.,]0+$", r"\1", shown(spelling))

    def _key(self, name: str) -> str:
        if stages.is_graded(self._column) and not self._staged:
            grade = stages.plain_grade(name)
            if grade is not None:
                return str(grade)
        return class_key(name)

    def _rules(self, settings: DataSettings) -> dict[str, str | None]:
        targets = [(f"data.merge.{name}", name, members) for name, members in settings.merge.items()]
        becomes: dict[str, str | None] = {}
        for setting, target, members in [*targets, ("data.drop", None, settings.drop)]:
            for member in members:
                for name in self._called(member, setting):
                    if becomes.setdefault(name, target) != target:
                        raise InputError(f"{setting}: '{name}' is already merged into '{becomes[name]}'.")
        # Merging into an existing class that is spelt another way must not leave two.
        for target in settings.merge:
            if existing := self._names.get(self._key(target)):
                becomes.setdefault(existing, target)
        return becomes

    def _called(self, member: str, setting: str) -> list[str]:
        """The classes that a name in the space file stands for."""
        if self._staged and (wanted := stages.stage(member)):
            if wanted[1] and not self._sub_stages:
                raise InputError(f"{setting}: '{member}' is a sub-stage. Set data.sub_stages to keep those.")
            # A stage covers its sub-stages, and is a valid name even if no patient here has it.
            return [
                name
                for name in self._names.values()
                if (found := stages.stage(name)) and found[0] == wanted[0] and found[1].startswith(wanted[1])
            ]
        if name := self._names.get(self._key(self._tidy(member))):
            return [name]
        if not self._demands_classes:
            return []
        raise InputError(f"{setting}: there is no class '{member}'. {nearest(member, self._names.values())}")


def _natural(name: str) -> list[str | int]:
    """Sorts class2 before class10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
