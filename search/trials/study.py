"""The Optuna study: the stored truth about a search's trials. It proposes them and prunes them."""

import math
import random
import time
import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from search.scoring.metrics import sign
from search.space.parameters import Parameter, Values
from search.space.schema import Space
from search.training.records import Checkpoint, Completed, Footprint
from search.trials.database import reporting_faults
from search.trials.outcomes import Outcome, State
from search.trials.pruner import PeerPruner

STATES: dict[TrialState, State] = {
    TrialState.RUNNING: "running",
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}
LEAST_FOR_IMPORTANCE = 5
SMALL_GRID = 24
"""A space with no more configurations than this has each tried once."""


class Study:
    @reporting_faults()
    def __init__(self, url: str, name: str, space: Space, seed: int, alone: bool = False) -> None:
        """A study that is `alone` in its database is found even if its search has been renamed."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._seed = space, seed
        self._running: dict[int, tuple[optuna.Trial, float]] = {}
        """Each with the moment at which it would have started, had it never been stopped."""
        self._grid = space.grid(SMALL_GRID)
        random.Random(seed).shuffle(self._grid or [])
        self._storage = optuna.storages.RDBStorage(url)
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=next(iter(optuna.get_all_study_names(self._storage)), name) if alone else name,
            pruner=PeerPruner(len(space.start)) if space.pruning else optuna.pruners.NopPruner(),
            direction="maximize" if sign(space.metric) > 0 else "minimize",
            load_if_exists=True,
        )

    @reporting_faults()
    def ask(self) -> Outcome | None:
        """A new running trial; None once every configuration of a small space has been tried."""
        outcomes, forgiven = self.outcomes(), self._study.user_attrs.get("forgiven", 0)
        start = self._space.start[len(outcomes)] if len(outcomes) < len(self._space.start) else {}
        if self._grid is not None:
            tried = [one.values for one in outcomes if one.state != "failed" or one.number >= forgiven]
            if not (untried := [values for values in self._grid if values not in tried]):
                return None
            start = next((values for values in untried if start.items() <= values.items()), untried[0])
        if start and not self._study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            self._study.enqueue_trial(start)
        self._seed_sampler(len(outcomes))
        return self._take(self._study.ask())

    @reporting_faults()
    def forgive_failures(self) -> None:
        """Let a small space try again the configurations that have failed so far."""
        self._study.set_user_attr("forgiven", len(self.outcomes()))

    @reporting_faults()
    def take_up(self, number: int) -> Outcome:
        """Go on with a trial that was running when its search or its worker stopped."""
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        self._seed_sampler(number)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        return self._take(optuna.Trial(self._study, trial_id))

    @reporting_faults()
    def note(self, number: int, checkpoint: Checkpoint) -> Outcome:
        """Add a point to a trial's curve, unless an attempt that was cut short has reported it already."""
        trial, began = self._running[number]
        curve = trial.user_attrs.get("curve", [])
        if not curve or checkpoint.step > curve[-1]["step"]:
            with warnings.catch_warnings(action="ignore"):  # it may have been killed between these two
                # Signed, because the sampler ranks pruned trials by these values in the study's direction.
                trial.report(sign(self._space.metric) * checkpoint.running_auc, checkpoint.step)
            trial.set_user_attr("curve", [*curve, asdict(replace(checkpoint, seconds=time.time() - began))])
        return self._outcome_of(number)

    @reporting_faults()
    def should_prune(self, number: int, checkpoint: Checkpoint) -> bool:
        trial, _ = self._running[number]
        latest = checkpoint.step == trial.user_attrs["curve"][-1]["step"]
        # One fold is left on which no trial is dropped, so that an ensemble of survivors has a fair test.
        return latest and checkpoint.fold < self._space.splits.folds - 1 and trial.should_prune()

    def complete(self, number: int, result: Completed) -> Outcome:
        notes = {"size": asdict(result.size), "frozen_key": result.frozen_key}
        return self._finish(number, TrialState.COMPLETE, result.score, notes)

    def stop(self, number: int, state: State, reason: str) -> Outcome:
        ending = TrialState.PRUNED if state == "pruned" else TrialState.FAIL
        return self._finish(number, ending, None, {"reason": reason})

    def importances(self) -> dict[str, float]:
        """How much each searched parameter tells the better trials from the rest; empty if too few."""
        if sum(outcome.state == "complete" for outcome in self.outcomes()) < LEAST_FOR_IMPORTANCE:
            return {}
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            return optuna.importance.get_param_importances(self._study, evaluator=evaluator)

    @reporting_faults()
    def outcomes(self) -> list[Outcome]:
        return [_outcome(trial) for trial in self._study.get_trials(deepcopy=False, states=tuple(STATES))]

    def ranked(self) -> list[Outcome]:
        """Complete trials by their score, then the rest: a pruned one was scored on part of the patients."""
        direction = -sign(self._space.metric)
        return sorted(
            self.outcomes(), key=lambda one: math.inf if one.score is None else direction * one.score
        )

    def best(self) -> Outcome | None:
        return next((outcome for outcome in self.ranked() if outcome.state == "complete"), None)

    def _seed_sampler(self, number: int) -> None:
        """A proposal depends on the seed and the trials before it alone, so a resumed search repeats it."""
        seed = int(np.random.default_rng([self._seed, number]).integers(2**31))
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self._study.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=6, multivariate=True, group=True, constant_liar=True
            )

    def _take(self, trial: optuna.Trial) -> Outcome:
        if "values" not in trial.user_attrs:
            values: Values = {}
            for name, parameter in self._space.parameters.items():
                if parameter.applies(values):
                    values[name] = _suggest(trial, name, parameter)
            trial.set_user_attr("values", values)
        outcome = self._outcome_of(trial.number)
        self._running[trial.number] = trial, time.time() - outcome.seconds
        return outcome

    def _outcome_of(self, number: int) -> Outcome:
        return _outcome(self._study.get_trials(deepcopy=False)[number])

    @reporting_faults()
    def _finish(self, number: int, state: TrialState, value: float | None, notes: dict[str, Any]) -> Outcome:
        trial, began = self._running.pop(number)
        for name, note in (notes | {"seconds": time.time() - began}).items():
            trial.set_user_attr(name, note)
        return _outcome(self._study.tell(trial, value, state))


def _suggest(trial: optuna.Trial, name: str, parameter: Parameter) -> Any:
    if parameter.choices:
        return parameter.choices[0] if parameter.fixed else trial.suggest_categorical(name, parameter.choices)
    low, high = parameter.landmarks
    suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return suggest(name, low, high, log=parameter.log)


def _outcome(trial: FrozenTrial) -> Outcome:
    state, notes = STATES[trial.state], trial.user_attrs
    curve = [Checkpoint(**point) for point in notes.get("curve", [])]
    so_far = curve[-1].seconds if curve else 0
    return Outcome(
        number=trial.number,
        state=state,
        values=notes.get("values", {}),
        searched=trial.params,
        score=trial.value if state == "complete" else None,
        size=Footprint(**notes["size"]) if state == "complete" else None,
        frozen_key=notes.get("frozen_key"),
        curve=curve,
        seconds=notes.get("seconds", trial.duration.total_seconds()) if trial.duration else so_far,
        started=trial.datetime_start.timestamp() if trial.datetime_start else 0,
        ended=trial.datetime_complete.timestamp() if trial.datetime_complete else 0,
        reason=notes.get("reason") if state in ("pruned", "failed") else None,
    )
