"""Deciding when trials start and end. It runs nothing itself, so it can be tested on invented curves."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from search.errors import SearchError
from search.training.clock import Allowance
from search.training.records import Abandoned, Checkpoint, Completed, Halted, Report, Trial
from search.trials.course import Course
from search.trials.outcomes import Listener, Outcome, State
from search.trials.plan import PROTECTED, TRACING_SECONDS, Plan
from search.trials.study import Study
from search.workspace import SearchFolder

HOPELESS_FAILURES = 3
HOPELESS_TRIALS = 50
ATTEMPTS = 3
"""A trial fails once this many workers have died under it."""


class Conductor:
    def __init__(
        self, study: Study, plan: Plan, course: Course, folder: SearchFolder, listeners: Sequence[Listener]
    ) -> None:
        """Trials that the study holds as running were interrupted, and are the first to start."""
        self._study, self._plan, self._course = study, plan, course
        self._folder, self._listeners = folder, listeners
        self._allowance = Allowance(
            plan.trial_seconds if plan.seconds else math.inf,
            course.end - plan.finish_seconds,
            least_seconds=min(plan.trial_seconds / 3, course.grace),
        )
        outcomes = study.outcomes()
        self._ended = [outcome for outcome in outcomes if outcome.state != "running"]
        self._waiting = [outcome.number for outcome in outcomes if outcome.state == "running"]
        self._interrupted = set(self._waiting)
        self._running: set[int] = set()
        self._deaths: Counter[int] = Counter()
        self._ended_before = len(self._ended)
        self._any_progress = any(point.fold > 0 for outcome in outcomes for point in outcome.curve)
        self._exhausted = False
        for outcome in self._ended:
            self._drop_weights(outcome)

    @property
    def done(self) -> bool:
        return not (self._running or self._waiting or self._may_ask())

    def next_trial(self) -> Trial | None:
        """None when there is none to start now; a running trial may still come back."""
        if self._waiting:
            proposed: Outcome | None = self._study.take_up(self._waiting.pop(0))
        elif self._may_ask():
            proposed = self._study.ask()
            self._exhausted = proposed is None
        else:
            return None
        if not proposed:
            return None
        trial = Trial(proposed.number, self._plan.complete(proposed.values), self._allowance_of(proposed))
        self._running.add(trial.number)
        for listener in self._listeners:
            listener.started(trial)
            listener.recorded(proposed)
        return trial

    def report(self, number: int, report: Report) -> bool:
        """Take a worker's report, and say whether its trial goes on."""
        if isinstance(report, Halted):
            raise SearchError(report.reason)
        for listener in self._listeners:
            listener.reported(number, report)
        if isinstance(report, Checkpoint):
            self._check(number, report)
        elif isinstance(report, Completed):
            self._any_progress = True
            self._end(self._study.complete(number, report))
        else:
            self._stop(number, "pruned" if isinstance(report, Abandoned) else "failed", report.reason)
        return number in self._running

    def lose(self, number: int) -> None:
        """Its worker died."""
        if number not in self._running:
            return
        self._deaths[number] += 1
        if self._deaths[number] == ATTEMPTS:
            self._stop(number, "failed", f"its worker died {ATTEMPTS} times, perhaps for lack of memory")
            return
        self.put_back(number)
        for listener in self._listeners:
            listener.lost(number)

    def put_back(self, number: int) -> None:
        """It needs another worker."""
        self._running.remove(number)
        self._waiting.append(number)

    def overdue(self) -> bool:
        """Whether to stop running trials. Ending late is better than ending without a model."""
        owed = self._interrupted & {*self._waiting, *self._running}
        late = not owed and time.time() > self._allowance.deadline + self._course.grace
        return late and any(outcome.state == "complete" for outcome in self._ended)

    def close(self) -> None:
        """End the trials that there is no more time for."""
        while self._waiting:
            self.next_trial()
        for number in sorted(self._running):
            self._stop(number, "pruned", "out of time")

    def _check(self, number: int, checkpoint: Checkpoint) -> None:
        self._any_progress |= checkpoint.fold > 0
        outcome = self._study.note(number, checkpoint)
        for listener in self._listeners:
            listener.recorded(outcome)
        if self._study.should_prune(number, checkpoint):
            self._stop(number, "pruned", f"behind the others in fold {checkpoint.fold + 1}")
        elif checkpoint.fold_score is not None:
            self._course.save()

    def _may_ask(self) -> bool:
        count = len(self._running) + len(self._ended)
        if self._exhausted or count >= (self._course.trials or math.inf) or self._hopeless():
            return False
        return not count or self._time_for_another()

    def _allowance_of(self, trial: Outcome) -> Allowance:
        """However slow an early trial's preparation, it leaves time for the first three to get their turn."""
        if trial.number in self._interrupted:  # it is owed the rest of its share, however slow the restart
            return replace(self._allowance, least_seconds=self._plan.trial_seconds)
        if "epochs" in trial.values or self._plan.seconds is None:
            return self._allowance
        waiting = max(0, min(PROTECTED, self._course.trials or PROTECTED) - 1 - trial.number)
        kept = 0.7 * self._allowance.seconds * (waiting // self._plan.workers)
        kept = min(kept, 0.6 * max(0, self._allowance.deadline - time.time()))
        return replace(self._allowance, deadline=self._allowance.deadline - kept)

    def _time_for_another(self) -> bool:
        if self._course.seconds is None:
            return True
        durations = [outcome.seconds for outcome in self._ended if outcome.state == "complete"]
        worthwhile = min([self._plan.trial_seconds / 3, self._course.seconds / 20, *durations])
        if len(durations) + len(self._running) < PROTECTED:
            worthwhile = 0
        return self._allowance.deadline - time.time() > max(worthwhile, TRACING_SECONDS)

    def _hopeless(self) -> bool:
        """Whether trials keep failing, or break the limits before any has finished a fold."""
        states = [outcome.state for outcome in self._ended[self._ended_before :]]
        few = max(HOPELESS_FAILURES, 2 * self._plan.workers)
        if self._any_progress:
            return states[-4 * few :].count("failed") == 4 * few
        return states.count("failed") >= few or len(states) >= HOPELESS_TRIALS

    def _stop(self, number: int, state: State, reason: str) -> None:
        self._end(self._study.stop(number, state, reason))

    def _end(self, outcome: Outcome) -> None:
        self._running.remove(outcome.number)
        self._ended.append(outcome)
        self._drop_weights(outcome)
        self._course.save()
        best = self._study.best()
        for listener in self._listeners:
            listener.recorded(outcome)
            listener.ended(outcome, best)

    def _drop_weights(self, outcome: Outcome) -> None:
        for weights in (
            self._folder.trial(outcome.number).glob("*.npz") if outcome.state != "complete" else ()
        ):
            weights.unlink(missing_ok=True)
