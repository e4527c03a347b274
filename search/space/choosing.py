"""The sections that say what may be registered: `ensemble`, `decision` and `limits`."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from search.inference.combining import Method
from search.space.base import Section

Selection = Literal["best3", "best5", "greedy"]
Share = Annotated[float, Field(gt=0, lt=1)]


class EnsembleSettings(Section):
    methods: tuple[Method, ...] = ()
    """With none, the best single trial is registered."""
    members: Annotated[tuple[Selection, ...], Field(min_length=1)] = ("best3", "best5", "greedy")
    proposals: PositiveInt = 40


class DecisionSettings(Section):
    positive: str | None = None
    least_recall: Share | None = None
    least_specificity: Share | None = None

    @model_validator(mode="after")
    def _one_demand(self) -> Self:
        if self.least_recall and self.least_specificity:
            raise ValueError("one threshold can promise least_recall or least_specificity, not both")
        return self


class Limits(Section):
    """On the registered model, with all its folds, poses and members."""

    max_parameters: PositiveInt | None = None
    max_latency_ms: PositiveFloat | None = None

    def broken(self, parameters: int, latency_ms: float) -> str | None:
        if parameters > (self.max_parameters or parameters):
            return f"its {parameters:,} parameters are over max_parameters"
        if latency_ms > (self.max_latency_ms or latency_ms):
            return f"its {latency_ms:.0f} ms an image are over max_latency_ms"
        return None
