"""Stopping trials that have fallen behind."""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from search.training.records import RUNGS
from search.trials.plan import PROTECTED

QUANTILE = 2 / 3
MARGIN = 0.4
"""Both were chosen on recorded curves: see `benchmarks/pruning.py`."""


def is_behind(
    auc: float, peers: Sequence[float], step: int, quantile: float = QUANTILE, margin: float = MARGIN
) -> bool:
    """Within the first fold the scores are of few images and half-trained networks, so a margin is given."""
    if len(peers) < 2:
        return False
    bar = float(np.quantile(peers, quantile))
    return auc < bar - max(0, 1 - step / RUNGS) * margin * (1 - bar)


class PeerPruner(optuna.pruners.BasePruner):
    """Prunes a trial that is outside the best third of all trials at the same point of the same fold.

    Optuna's own median rule takes a trial's best value over all steps, which would let one easy fold excuse
    the rest, and it ignores pruned and running trials, which are most of the evidence in a short search.
    Values are AUCs, negated in a study that minimises.
    """

    def __init__(self, starts: int) -> None:
        self._starts = starts

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        step = trial.last_step
        others = [other for other in study.get_trials(deepcopy=False) if other.number != trial.number]
        alive = (TrialState.RUNNING, TrialState.COMPLETE)
        earlier = sum(other.number < trial.number and other.state in alive for other in others)
        if step is None or earlier < PROTECTED or trial.number < self._starts:
            return False
        peers = [abs(one.intermediate_values[step]) for one in others if step in one.intermediate_values]
        return is_behind(abs(trial.intermediate_values[step]), peers, step)
