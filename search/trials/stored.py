"""A search as its folder holds it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from search.errors import SearchError
from search.space.parameters import Values
from search.space.schema import Space
from search.splits.cohort import Cohort
from search.storage import read_json, write_json
from search.training import records
from search.trials.outcomes import Outcome
from search.trials.plan import Plan
from search.workspace import SearchFolder

if TYPE_CHECKING:
    from search.splits.splitting import Split
    from search.trials.study import Study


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
    def study(self) -> "Study":
        from search.trials import database  # Optuna and SQLAlchemy are slow to import
        from search.trials.study import Study

        server = self.record.get("study_url")
        url = database.with_password(server) if server else database.of_file(self.folder.study)
        name = self.record["id"] if server else self.folder.name
        study = Study(url, name, self.space, self.record["seed"], alone=not server)
        if self.folder.trial(0).parent.exists() and not study.outcomes():
            raise SearchError(
                f"The study of '{self.folder.name}' is missing from {server or self.folder.study}."
            )
        return study

    def amend(self, **entries: Any) -> None:
        self.record |= entries
        write_json(self.folder.record, self.record)

    def trials(self) -> list["StoredTrial"]:
        outcomes = [outcome for outcome in self.study.outcomes() if outcome.values]
        for one in outcomes:
            if one.state == "complete" and not self.folder.weights(one.number, 0).exists():
                raise SearchError(
                    f"'{self.folder.name}' lacks the files of its trial {one.number}. They were removed, or "
                    "a copy of the search, which shares its study in PostgreSQL, has gone on instead."
                )
        return [StoredTrial(self, outcome) for outcome in outcomes]

    def positions_in(self, divided: "Split") -> np.ndarray:
        """Of the samples that it had time for."""
        return np.flatnonzero(np.isin(divided.cohort.rows, self.cohort.rows))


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
