"""A search as its folder holds it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import URL

from search.space.parameters import Values
from search.space.schema import Space
from search.splits.cohort import Cohort
from search.storage import read_json, write_json
from search.training import records
from search.trials import database
from search.trials.plan import Plan
from search.trials.study import Outcome, Study
from search.workspace import SearchFolder


class StoredSearch:
    def __init__(self, folder: SearchFolder) -> None:
        self.folder = folder
        self.record: dict[str, Any] = read_json(folder.record)
        self.space = Space.model_validate(self.record["space"])
        self.plan = Plan.model_validate(self.record["plan"])

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.load(self.folder.cohort)

    @cached_property
    def study(self) -> Study:
        url, name = URL.create("sqlite", database=str(self.folder.study)).render_as_string(), self.folder.name
        if server := self.record.get("study_url"):
            url, name = database.with_password(server), self.record["id"]
        return Study(url, name, self.space, self.record["seed"])

    def amend(self, **entries: Any) -> None:
        self.record |= entries
        write_json(self.folder.record, self.record)

    def trials(self) -> list["StoredTrial"]:
        return [StoredTrial(self, outcome) for outcome in self.study.outcomes()]


@dataclass(frozen=True)
class StoredTrial:
    search: StoredSearch
    outcome: Outcome

    @property
    def name(self) -> str:
        return f"{self.search.folder.name} #{self.outcome.number}"

    @property
    def values(self) -> Values:
        return self.search.plan.complete(self.outcome.values)

    def out_of_fold(self) -> np.ndarray:
        return records.out_of_fold(self.search.folder, self.outcome.number, self.search.cohort.training)
