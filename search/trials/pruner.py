"""Stopping trials that have fallen behind."""

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from search.trials.plan import PROTECTED


class PeerPruner(optuna.pruners.BasePruner):
    """Prunes a trial that is below the median of all trials at the same point of the same fold.

    Optuna's own median rule takes a trial's best value over all steps, which would let one easy fold excuse
    the rest, and it ignores pruned and running trials, which are most of the evidence in a short search.
    Within the first fold the scores are of few images and half-trained networks, so a margin is given.
    Values are AUCs, negated in a study that minimises.
    """

    def __init__(self, rungs: int, starts: int) -> None:
        self._starts = starts
        self._rungs = rungs

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        step = trial.last_step
        others = [other for other in study.get_trials(deepcopy=False) if other.number != trial.number]
        alive = (TrialState.RUNNING, TrialState.COMPLETE)
        if (
            step is None
            or sum(other.number < trial.number and other.state in alive for other in others) < PROTECTED
        ):
            return False
        if trial.number < self._starts:
            return False
        peers = [other.intermediate_values[step] for other in others if step in other.intermediate_values]
        if len(peers) < 2:
            return False
        sign = 1 if study.direction == optuna.study.StudyDirection.MAXIMIZE else -1
        median = sign * float(np.median(peers))
        margin = max(0, 1 - step / self._rungs) * 0.4 * (1 - median)
        return sign * trial.intermediate_values[step] < median - margin
