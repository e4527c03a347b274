"""A promotion policy file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from search.space import documents
from search.space.base import Section
from search.space.schema import Metric
from search.space.shipped import POLICIES


class Policy(Section):
    chance: Annotated[float, Field(ge=0.5, lt=1)]
    metric: Metric
    margin: NonNegativeFloat
    least_patients: PositiveInt
    at_least: dict[
        Literal["roc_auc", "recall", "specificity", "precision", "f1", "dor"], NonNegativeFloat
    ] = {}


def load_policy(policy: str | Path) -> Policy:
    """What a policy leaves out is as in the default one."""
    content = documents.read_mapping(POLICIES.files()["default"]) | documents.read_mapping(
        POLICIES.find(policy)
    )
    return documents.validate(Policy, content, str(policy))
