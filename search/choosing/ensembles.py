"""Searching for an ensemble among stored out-of-fold predictions. Nothing is retrained."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import optuna
from sklearn.linear_model import LogisticRegression

from search.choosing.judging import Judge
from search.inference.combining import Combination, Method, stacking_features
from search.space.choosing import EnsembleSettings, Selection

ROWS = 10_000
"""Members and weights are chosen on at most this many predictions, and judged on all."""
GREEDY_POOL = 15
MOST_MEMBERS = 5

Fits = Callable[[Sequence[int]], bool]
"""Whether these trials together keep within the limits of size, latency and time."""


@dataclass(frozen=True)
class Ensemble:
    members: list[int]
    """Places in the list of trials."""
    combination: Combination

    def predict(self, trials: np.ndarray) -> np.ndarray:
        return self.combination.apply(trials[self.members])


@dataclass(frozen=True)
class Judged:
    ensemble: Ensemble
    """Fitted on all training patients."""
    held_out: np.ndarray
    """For each fold, the predictions of an ensemble that was searched for without that fold's patients."""
    merit: float
    best_member_merit: float
    """Both are means over those folds."""

    @property
    def wins(self) -> bool:
        return len(self.ensemble.members) > 1 and self.merit > self.best_member_merit


def search(trials: np.ndarray, judge: Judge, settings: EnsembleSettings, fits: Fits, seed: int) -> Judged:
    """`trials` is (trials, repeats, samples, classes)."""

    def fitted_on(mask: np.ndarray) -> Ensemble:
        positions = judge.at_most(ROWS, mask)
        return _Fitter(trials[:, :, positions], judge.take(positions), fits).best(settings, seed)

    def merit(probabilities: np.ndarray) -> float:
        return float(np.mean([judge.take(part).merit(probabilities[:, part]) for part in judge.parts]))

    held_out = np.empty_like(trials[0])
    for part in judge.parts:
        held_out[:, part] = fitted_on(~part).predict(trials[:, :, part])
    ensemble = fitted_on(np.ones(len(judge.cohort), bool))
    return Judged(ensemble, held_out, merit(held_out), max(merit(trials[one]) for one in ensemble.members))


class _Fitter:
    def __init__(self, trials: np.ndarray, judge: Judge, fits: Fits) -> None:
        self._trials, self._judge, self._fits = trials, judge, fits
        self._ranked = sorted(range(len(trials)), key=lambda trial: -judge.merit(trials[trial]))
        self._select = cache(self._members)
        self._stack = cache(self._stacked)

    def best(self, settings: EnsembleSettings, seed: int) -> Ensemble:
        """Every method with every selection once; then Optuna goes on, with the weights too."""
        proposed: list[Ensemble] = []

        def objective(trial: optuna.Trial) -> float:
            method: Any = trial.suggest_categorical("method", settings.methods)
            members = self._select(trial.suggest_categorical("members", settings.members))
            weights = np.ones(len(members))
            if method == "weighted":
                weights = np.array([trial.suggest_float(f"weight_{one}", 0.05, 1) for one in members])
            proposed.append(self._ensemble(method, members, weights))
            return self._judge.merit(proposed[-1].predict(self._trials))

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        for method, members in (pairs := list(product(settings.methods, settings.members))):
            study.enqueue_trial({"method": method, "members": members})
        study.optimize(objective, max(len(pairs), settings.proposals * ("weighted" in settings.methods)))
        return proposed[study.best_trial.number]

    def _ensemble(self, method: Method, members: tuple[int, ...], weights: np.ndarray) -> Ensemble:
        if method == "stacking":
            return Ensemble(list(members), self._stack(members))
        return Ensemble(list(members), Combination(method, (weights / weights.sum()).tolist()))

    def _members(self, selection: Selection) -> tuple[int, ...]:
        chosen = self._ranked[:1]
        if selection != "greedy":
            for trial in self._ranked[1:]:
                if len(chosen) < int(selection[-1]) and self._fits([*chosen, trial]):
                    chosen.append(trial)
            return tuple(chosen)
        # Forward selection (Caruana et al., 2004): add whichever trial helps the mean most, while one does.
        while len(chosen) < MOST_MEMBERS:
            options = [[*chosen, one] for one in self._ranked[:GREEDY_POOL] if one not in chosen]
            options = [chosen, *filter(self._fits, options)]
            better = max(options, key=lambda members: self._judge.merit(self._trials[members].mean(axis=0)))
            if better is chosen:
                break
            chosen = better
        return tuple(chosen)

    def _stacked(self, members: tuple[int, ...]) -> Combination:
        features = stacking_features(self._trials[list(members)])
        repeats, samples, _ = features.shape
        cohort = self._judge.cohort
        # Images of one patient are not independent, so the penalty is set against the number of patients.
        strength = len(np.unique(cohort.groups)) / (repeats * samples)
        with warnings.catch_warnings(
            action="ignore"
        ):  # the judge, not convergence, decides whether it is used
            fitted = LogisticRegression(C=strength, class_weight="balanced").fit(
                features.reshape(repeats * samples, -1), np.tile(cohort.labels, repeats)
            )
        coefficients = np.vstack([fitted.coef_.T, fitted.intercept_])
        if coefficients.shape[1] == 1:
            coefficients = np.hstack([np.zeros_like(coefficients), coefficients])
        influence = np.abs(coefficients[:-1]).reshape(len(members), -1).sum(axis=1) + 1e-12
        return Combination("stacking", (influence / influence.sum()).tolist(), coefficients.tolist())
