"""A promotion policy file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator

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

    @field_validator("at_least")
    @classmethod
    def _can_be_met(cls, least: dict[str, float]) -> dict[str, float]:
        if over := [name for name, value in least.items() if name != "dor" and value > 1]:
            raise ValueError(f"{over[0]} runs from 0 to 1, so write 80% as 0.8")
        return least


def load_policy(policy: str | Path) -> Policy:
    """What a policy leaves out is as in the default one."""
    default = documents.read_mapping(POLICIES.files()["default"])
    content = default | documents.read_mapping(POLICIES.find(policy))
    return documents.validate(Policy, content, str(policy))
