"""The whole choice: the best trial or an ensemble, its rules, and its corrected cross-validation scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from search.choosing import ensembles
from search.choosing.calibration import Aim, fit_rule
from search.choosing.correction import Correction
from search.choosing.ensembles import Ensemble, Fits, Judged
from search.choosing.judging import Judge
from search.data.samples import Level
from search.inference.combining import Combination, Rule
from search.scoring.metrics import sign
from search.scoring.scores import Scores, corrected_score
from search.space.choosing import EnsembleSettings


@dataclass(frozen=True)
class Choice:
    best: int
    """The best single trial's place among the complete ones."""
    uncorrected: list[float]
    """The metric of each complete trial."""
    winner: Ensemble
    """That trial alone, unless an ensemble beat its own best member."""
    judged: Judged | None
    rules: dict[Level, Rule]
    scores: dict[Level, Scores]


def choose(
    complete: np.ndarray,
    pruned: Sequence[np.ndarray],
    judge: Judge,
    levels: Sequence[Level],
    aim: Aim,
    settings: EnsembleSettings,
    fits: Fits,
    seed: int,
) -> Choice:
    """`complete` is (trials, repeats, samples, classes). Pruned trials serve only to correct the score."""
    uncorrected = [judge.pooled(trial).value(judge.metric) for trial in complete]
    best = int(np.argmax(sign(judge.metric) * np.array(uncorrected)))
    winner, out_of_fold, judged = Ensemble([best], Combination("mean", [1])), complete[best], None
    if settings.methods and len(complete) > 1:
        judged = ensembles.search(complete, judge, settings, fits, seed)
    held_out = _on_one_scale(judged.held_out, judge, aim) if judged else None
    if judged and judged.wins:
        winner, out_of_fold = judged.ensemble, judged.ensemble.predict(complete)

    correction = Correction([*complete, *pruned], held_out, judge)
    rules, scores = {}, {}
    for level in levels:
        pooled = replace(judge, level=level).pooled(out_of_fold)
        rules[level] = fit_rule(pooled, aim)
        scores[level] = corrected_score(
            pooled.under(rules[level]), correction.resampled(level, aim), aim.classes, aim.ordered
        )
    return Choice(best, uncorrected, winner, judged, rules, scores)


def _on_one_scale(held_out: np.ndarray, judge: Judge, aim: Aim) -> np.ndarray:
    """Each fold had its own ensemble, and a vote's shares are not comparable with a stack's probabilities."""
    scaled = np.empty_like(held_out)
    for part in judge.parts:
        images = replace(judge.take(part), level="image").pooled(held_out[:, part])
        scaled[:, part] = fit_rule(images, aim).calibrate(held_out[:, part])
    return scaled
