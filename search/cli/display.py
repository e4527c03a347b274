"""Progress on standard error: a line for each event, and in a terminal a live panel below them."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from search.api import Checked, Progress
from search.cli import summaries
from search.phrases import clock, counted, settings
from search.training.records import Checkpoint, Report, Trial
from search.trials.outcomes import Outcome

STYLES = {"complete": "green", "pruned": "dim", "failed": "red"}


def console(stderr: bool = False) -> Console:
    """Users' text is never read as markup, and lines are left for the terminal to wrap."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not made.is_terminal:
        made.width = 200
    return made


class Display(Progress):
    def __init__(self, started: float) -> None:
        self._started = started
        self._console = console(stderr=True)
        self._checked: Checked | None = None
        self._running: dict[int, str] = {}
        self._ended: Counter[str] = Counter()
        self._best: Outcome | None = None
        self._live = Live(
            console=self._console, get_renderable=self._panel, transient=True, refresh_per_second=1
        )
        self._diversion = redirect_stdout(sys.stderr)
        """Standard output is for the result alone, but Ray prints there when a worker dies."""

    def __enter__(self) -> Self:
        self._diversion.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        self._diversion.__exit__(None, None, None)

    def say(self, line: str) -> None:
        self._console.print(line, style="dim")

    def planned(self, name: str, checked: Checked) -> None:
        self._checked = checked
        summaries.show_start(self._console, name, checked)
        if self._console.is_terminal:
            self._live.start()

    def resumed(self, outcomes: Sequence[Outcome], elapsed: float) -> None:
        self._started = time.time() - elapsed
        self._ended.update(outcome.state for outcome in outcomes if outcome.state != "running")
        cut_short = len(outcomes) - self._ended.total()
        self.say(f"Going on after {counted(self._ended.total(), 'trial')}; {cut_short} more had begun.")

    def lost(self, number: int) -> None:
        self._running[number] = "waiting for a worker"
        self.say(f"The worker of trial {number} died. It goes on from its last finished fold.")

    def started(self, trial: Trial) -> None:
        self._running[trial.number] = "starting"

    def reported(self, number: int, report: Report) -> None:
        if isinstance(report, Checkpoint):
            where = f"fold {report.fold + 1}, epoch {report.epochs:.1f}"
            self._running[number] = f"{where}, loss {report.loss:.3f}, AUC {report.auc:.3f}"

    def ended(self, outcome: Outcome, best: Outcome | None) -> None:
        assert self._checked is not None
        del self._running[outcome.number]
        self._ended[outcome.state] += 1
        self._best = best
        verdict = outcome.reason or f"{self._checked.metric} {outcome.score:.3f}"
        if best and best.number == outcome.number:
            verdict += ", best so far"
        self._console.print(
            Text.assemble(
                f"{clock(time.time() - self._started):>6}  trial {outcome.number:<3} ",
                (f"{outcome.state}: {verdict}", STYLES[outcome.state]),
                (f"  {settings(outcome.searched)}", "dim"),
            )
        )

    def _panel(self) -> RenderableType:
        if self._checked is None:
            return ""
        plan, elapsed = self._checked.plan, time.time() - self._started
        done = max(
            elapsed / (plan.seconds or float("inf")), self._ended.total() / (plan.trials or float("inf"))
        )
        facts = [
            f"{clock(max(0, plan.seconds - elapsed))} left" if plan.seconds else f"{clock(elapsed)} so far"
        ]
        facts += [f"{count} {state}" for state, count in self._ended.items()]
        if self._best:
            facts.append(f"best {self._checked.metric} {self._best.score:.3f} (trial {self._best.number})")
        status = Table.grid(padding=(0, 2))
        status.add_row(ProgressBar(1, done, width=20), Text(" · ".join(facts)))
        trials = (
            Text(f"  trial {number}: {state}", "dim") for number, state in list(self._running.items())[:12]
        )
        return Group("", status, *trials)
