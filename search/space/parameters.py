"""One searched parameter: a fixed value, a choice or a range, perhaps under a condition."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, model_validator

from search.space.base import Section

Value = bool | int | float | str
Values = dict[str, Value]


def _listed(given: Any) -> Any:
    values = given if isinstance(given, list | tuple) else [given]
    if not values or not all(isinstance(value, Value) for value in values):
        raise ValueError("give a number, a word, true or false, or a list of those")
    return values


OneOrMore = Annotated[tuple[Value, ...], BeforeValidator(_listed)]


class Parameter(Section):
    """A fixed value is a choice of one. `when` lists the values that earlier parameters must have."""

    model_config = ConfigDict(coerce_numbers_to_str=False)

    choices: OneOrMore | None = None
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    when: dict[str, OneOrMore] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"choices": _listed(given)}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None or self.log:
                raise ValueError("give either choices or a range, not both")
        elif self.low is None or self.high is None:
            raise ValueError("give choices, or a range with both low and high")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be less than high ({self.high})")
        elif self.log and self.low <= 0:
            raise ValueError("a log range must start above 0")
        return self

    @property
    def landmarks(self) -> tuple[Any, ...]:
        """The choices, or the two ends of the range."""
        return self.choices or (self.low, self.high)

    @property
    def fixed(self) -> bool:
        return len(self.landmarks) == 1

    def allows(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return isinstance(value, int | float) and self.landmarks[0] <= value <= self.landmarks[1]

    def applies(self, values: Mapping[str, Value]) -> bool:
        return all(values.get(name) in allowed for name, allowed in self.when.items())
