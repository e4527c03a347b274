"""The criteria by which Koo et al. (Quant. Imaging Med. Surg., 2023) call a diagnostic model reliable."""

from collections.abc import Mapping

from pydantic import BaseModel

from search.scoring.scores import Scores

WORDS = {"dor": "odds ratio"}
CRITERIA = {"recall": 0.80, "specificity": 0.95, "precision": 0.95, "dor": 100}


class Reliability(BaseModel, frozen=True):
    reliable: bool
    shortfalls: list[str]


def reliability(
    scores: Scores, positive: str | None, criteria: Mapping[str, float] = CRITERIA
) -> Reliability:
    """For the positive class of two, or else for each class against the rest."""
    shortfalls = [
        f"{WORDS.get(metric, metric)} of {name} is {estimates[metric].value:.3g}, under {least:g}"
        for name, estimates in scores.classes.items()
        for metric, least in criteria.items()
        if positive in (None, name) and estimates[metric].value < least
    ]
    return Reliability(reliable=not shortfalls, shortfalls=shortfalls)
