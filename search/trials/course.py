"""How far a search may go and how far it has come, on a clock that stands still while it is stopped."""

import math
import sys
import time
from typing import Self

from pydantic import BaseModel, PrivateAttr

from search.storage import read_json, write_json
from search.trials.plan import GRACE, Plan
from search.workspace import SearchFolder


class Course(BaseModel):
    trials: int | None
    seconds: float | None
    """These two limits are the plan's, until the search is extended."""
    spent: float = 0
    """Up to the last finished fold, so that work which was lost is not charged."""
    grace: float
    """By how many seconds it may overrun to finish a trial or an ensemble."""
    trials_over: bool = False
    member_seconds: float = 0
    """What was left for exporting members when the last trial ended. Kept, it makes the choice repeatable."""
    finished: bool = False

    _folder: SearchFolder = PrivateAttr()
    _zero: float = PrivateAttr()
    _spent_before: float = PrivateAttr()

    @classmethod
    def open(cls, folder: SearchFolder, plan: Plan, started: float) -> Self:
        """The clock goes on from the moment `started`."""
        limits = {"trials": plan.trials, "seconds": plan.seconds, "grace": GRACE * (plan.seconds or 0)}
        unwritten = limits | dict.fromkeys(("trials_over", "finished"), folder.result.exists())
        course = cls(**read_json(folder.course) if folder.course.exists() else unwritten)
        course._folder, course._zero, course._spent_before = folder, started - course.spent, course.spent
        return course

    @property
    def elapsed(self) -> float:
        return time.time() - self._zero

    @property
    def end(self) -> float:
        """The moment by which the command should be over."""
        return self._zero + (self.seconds or math.inf)

    def extend(self, trials: int | None, seconds: float | None) -> None:
        """`trials` is the new total; `seconds` count from the start of this command."""
        self.trials, self.seconds = trials, seconds and self._spent_before + seconds
        self.grace, self.trials_over, self.finished = GRACE * (seconds or 0), False, False
        self.save()

    def forgive_restart(self, more_seconds: float) -> None:
        """Starting again takes none of the time that was meant for trials."""
        if self.seconds:
            self.seconds += self.elapsed - self._spent_before + more_seconds

    def end_trials(self, closing_seconds: float) -> None:
        """An extension leaves no less room for an ensemble than there was before it."""
        left = min(self.end + self.grace - time.time() - closing_seconds, sys.float_info.max)
        self.trials_over, self.member_seconds = True, max(self.member_seconds, left)
        self.save()

    def save(self) -> None:
        self.spent = self.elapsed
        write_json(self._folder.course, self.model_dump())
