"""How a trial's time is shared out."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

FORWARD_SHARE = 0.35
"""Scoring an image takes about this much of the time that training on it does."""


class OutOfTime(Exception):
    """The trial cannot finish in the time that is left; the message says why."""


@dataclass(frozen=True)
class Allowance:
    """A trial's share of the search's time, and the moment by which all training must be over."""

    seconds: float = math.inf
    deadline: float = math.inf
    least_seconds: float = 0
    """However late it starts it gets these, so that no untrained network passes for a trial."""

    def begun(self, share: float) -> Self:
        """For a trial that starts now, with this share of its folds still to train."""
        deadline = max(self.deadline, time.time() + share * self.least_seconds)
        return replace(self, seconds=share * self.seconds, deadline=deadline)

    def end(self) -> float:
        """When a trial that starts now should end. It takes what would be too little for another."""
        now = time.time()
        return self.deadline if self.deadline - now < 1.5 * self.seconds else now + self.seconds

    def preparation_end(self) -> float:
        """When work that later trials will share must be done, so that this one can still train."""
        now = time.time()
        return now + min(2 * self.seconds, 0.75 * (self.deadline - now))


class Pace:
    """How far a fold's training has come: by its steps or by the clock, whichever is further.

    The learning-rate schedule follows this, so a fold that the clock cuts short is still fully annealed.
    """

    def __init__(self, steps: int, end: float, batches_to_score: float) -> None:
        self.done = 0
        self._steps, self._end, self._batches_to_score = steps, end, batches_to_score
        self._start = time.time()

    def step(self) -> None:
        self.done += 1
        if self.done == 1:
            self._start = time.time()  # the first step may include tracing

    @property
    def progress(self) -> float:
        by_steps = self.done / self._steps
        if self.done < 3:
            return by_steps
        spent = time.time() - self._start
        scoring = FORWARD_SHARE * self._batches_to_score * spent / (self.done - 1)
        allowed = self._end - self._start
        return max(by_steps, spent / max(allowed - scoring, allowed / 3, 1e-6))
