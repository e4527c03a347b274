"""Cross-validation scores that are corrected for the winner having been picked on them.

This is bootstrap bias correction (Tsamardinos et al., Machine Learning, 2018): pick the best candidate on a
resample of the patients, and score it on those that the resample missed.

Pruning is a choice too: the trials that survive a fold were lucky on its patients. So each fold's patients
are scored by the best of all trials that reached that fold, pruned or not, picked on the folds they all have.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from search.choosing.calibration import Aim, fit_rule
from search.choosing.judging import Judge
from search.data.samples import Level
from search.scoring import metrics
from search.scoring.scores import Measured, Predictions, draw_patients, joined

ROWS_TO_PICK_ON = 200_000
"""Shared between the candidates."""


class Correction:
    def __init__(self, candidates: Sequence[np.ndarray], ensemble: np.ndarray | None, judge: Judge) -> None:
        """Each candidate is (repeats, samples, classes), and NaN in the folds that it did not reach.

        An ensemble is made of survivors, so it stands only in folds where no trial was left behind.
        """
        self._judge = judge
        self._candidates = [*candidates, *([] if ensemble is None else [ensemble])]
        self._groups = np.unique(judge.cohort.groups)
        self._draws = draw_patients(judge.cohort.groups, judge.cohort.labels)
        reached = np.array(
            [[not np.isnan(one[0, part]).any() for part in judge.parts] for one in self._candidates]
        )
        standing = reached.copy()
        if ensemble is not None:
            standing[-1] = [reached[reached[:, fold]].all() for fold in range(reached.shape[1])]
        pick = cache(lambda rivals: self._pick(rivals, reached[list(rivals)].min(axis=0)))
        self._picks = np.stack([pick(tuple(np.flatnonzero(rivals))) for rivals in standing.T], axis=1)

    def resampled(self, level: Level, aim: Aim) -> Measured:
        """Every metric for each resample: of its picks, on the patients it missed."""
        judge = replace(self._judge, level=level)
        fold = judge.cohort.folds[0][np.unique(judge.cohort.units(level), return_index=True)[1]]
        fold = np.tile(fold, len(judge.cohort.folds))

        @cache
        def concluded(candidate: int) -> Predictions:
            pooled = judge.pooled(self._candidates[candidate])
            return pooled.under(fit_rule(pooled.take(~np.isnan(pooled.probabilities[:, 0])), aim))

        blocks = []
        for picks in np.unique(self._picks, axis=0):
            mixed = concluded(picks[0])
            for candidate in set(picks) - {picks[0]}:
                mixed = mixed.replaced(picks[fold] == candidate, concluded(candidate))
            missed = self._draws[(self._picks == picks).all(axis=1)] == 0
            blocks.append(mixed.resampled(missed))
        return joined(blocks)

    def _pick(self, rivals: tuple[int, ...], shared_folds: np.ndarray) -> np.ndarray:
        """For each resample, the best of the rivals on the patients that it drew."""
        if len(rivals) == 1:
            return np.full(len(self._draws), rivals[0])
        positions = self._judge.at_most(
            ROWS_TO_PICK_ON // len(rivals), shared_folds[self._judge.cohort.folds[0]]
        )
        judge = self._judge.take(positions)
        pooled = [judge.pooled(self._candidates[rival][:, positions]) for rival in rivals]
        weights = self._draws[:, np.searchsorted(self._groups, pooled[0].groups)].astype(np.float32)
        merits = [metrics.sign(judge.metric) * one.values(judge.metric, weights) for one in pooled]
        return np.array(rivals)[np.nan_to_num(merits, nan=-np.inf).argmax(axis=0)]
