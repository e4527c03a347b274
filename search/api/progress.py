"""What a caller can watch while work goes on."""

from collections.abc import Sequence

from search.api.results import Checked
from search.trials.outcomes import Listener, Outcome


class Progress(Listener):
    """Silent; override what you want to hear."""

    def say(self, line: str) -> None: ...

    def planned(self, name: str, checked: Checked) -> None: ...

    def resumed(self, outcomes: Sequence[Outcome], elapsed: float) -> None:
        """The search has these trials already, and has used this many seconds of its time."""
