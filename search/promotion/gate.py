"""The checks that a version must pass to become the champion."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from search.promotion.policy import Policy
from search.scoring.metrics import overall, sign
from search.scoring.reliability import reliability
from search.scoring.scores import Estimate, Predictions, Scores, draw_patients

CLEAN_RUN = """
import io, sys
sys.modules["search"] = sys.modules["search_models"] = None
import mlflow, numpy, pandas, PIL.Image
PIL.Image.effect_noise((64, 64), 40).save(image := io.BytesIO(), "PNG")
answer = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"image": [image.getvalue()]}))
assert numpy.isclose(answer.filter(regex="^p_").to_numpy().sum(), 1), "its probabilities do not sum to one"
"""


class Check(BaseModel, frozen=True):
    passed: bool
    finding: str


def runs_alone(model: Path) -> Check:
    """In a new process that cannot import this project."""
    done = subprocess.run(
        [sys.executable, "-I", "-c", CLEAN_RUN, model], capture_output=True, text=True, check=False
    )
    if done.returncode == 0:
        return Check(passed=True, finding="It loads and predicts in a clean process.")
    cause = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
    return Check(passed=False, finding=f"It does not load and predict in a clean process: {cause}")


def on_its_own(test: Scores, positive: str | None, policy: Policy) -> list[Check]:
    auc = test.overall["roc_auc"]
    above = auc.low is not None and auc.low > policy.chance
    bound = f"whose lower bound is {'' if above else 'not '}above {policy.chance}"
    checks = [Check(passed=above, finding=f"Its test AUC is {auc}, {bound}.")]
    if policy.at_least:
        verdict = reliability(test, positive, {str(name): least for name, least in policy.at_least.items()})
        finding = (
            f"Its {'; '.join(verdict.shortfalls)}."
            if verdict.shortfalls
            else "It has the least scores that the policy asks."
        )
        checks.append(Check(passed=verdict.reliable, finding=finding))
    return checks


def against_champion(
    candidate: Predictions, champion: Predictions, policy: Policy, unit: str = "patients"
) -> Check:
    """Both are scored on the same resamples of the same patients."""
    draws = draw_patients(candidate.groups, candidate.labels)
    ours, theirs = (overall(one.resampled(draws)[policy.metric]) for one in (candidate, champion))
    low, high = np.nanquantile(sign(policy.metric) * (ours - theirs), [0.025, 0.975])
    gain = Estimate(value=candidate.merit(policy.metric) - champion.merit(policy.metric), low=low, high=high)
    within = bool(low >= -policy.margin)
    return Check(
        passed=within,
        finding=f"On {draws.shape[1]:,} {unit} that neither trained on, its {policy.metric} is "
        f"{candidate.value(policy.metric):.3f} and the champion's {champion.value(policy.metric):.3f}: "
        f"a gain of {gain}, whose lower bound is {'within' if within else 'outside'} the margin of "
        f"{policy.margin}.",
    )
