"""What a caller can watch while work goes on."""

from search.api.results import Checked
from search.trials.conductor import Listener


class Progress(Listener):
    """Silent; override what you want to hear."""

    def say(self, line: str) -> None: ...

    def planned(self, name: str, checked: Checked) -> None: ...
