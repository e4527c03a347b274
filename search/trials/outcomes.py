"""What is known of a trial, and how others hear of it."""

from dataclasses import dataclass
from typing import Literal

from search.space.parameters import Values
from search.training.records import Checkpoint, Footprint, Report, Trial

State = Literal["running", "complete", "pruned", "failed"]


@dataclass(frozen=True)
class Outcome:
    number: int
    state: State
    values: Values
    """Empty if its search stopped while it was being proposed."""
    searched: Values
    """Those of the values that the space does not fix."""
    score: float | None
    size: Footprint | None
    frozen_key: str | None
    """Only a complete trial has these three."""
    curve: list[Checkpoint]
    seconds: float
    """Without the time for which its search was stopped."""
    started: float
    ended: float
    reason: str | None
    """Why it was pruned, or what failed."""


class Listener:
    """Told of each trial's course."""

    def started(self, trial: Trial) -> None: ...

    def reported(self, number: int, report: Report) -> None: ...

    def lost(self, number: int) -> None:
        """Its worker died, and it will start again from its last finished fold."""

    def ended(self, outcome: Outcome, best: Outcome | None) -> None: ...

    def recorded(self, outcome: Outcome) -> None:
        """The study has more on this trial."""
