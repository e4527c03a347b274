"""A whole space file, as a frozen typed object."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from search.inference.pooling import Level, Pooling
from search.space.base import Section
from search.space.choosing import DecisionSettings, EnsembleSettings, Limits
from search.space.data import DataSettings
from search.space.parameters import Parameter, Values
from search.space.tiles import TileSettings

Metric = Literal[
    "roc_auc",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "mcc",
    "kappa",
    "quadratic_kappa",
    "log_loss",
]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)\s*")


def seconds(duration: Any) -> float:
    """The length of `90s`, `10m` or `1h30m`."""
    text = str(duration).strip().lower()
    if not text or _SPAN.sub("", text):
        raise ValueError("give a duration with its unit, such as 90s, 10m or 1h30m")
    return sum(float(amount) * _SECONDS[unit[0]] for amount, unit in _SPAN.findall(text))


def _duration(given: Any) -> str:
    if not seconds(given):
        raise ValueError("give a duration above zero")
    return str(given)


class SplitSettings(Section):
    folds: Annotated[int, Field(ge=2, le=100)] = 3
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    test_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    split_seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0


class Space(Section):
    model: Annotated[
        tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = ()
    """With none, nothing is trained, and the trials come from earlier searches."""
    params: dict[str, Parameter] = {}
    start: tuple[Values, ...] = ()

    metric: Metric = "roc_auc"
    level: Level | None = None
    pooling: Pooling = "mean"

    time: Annotated[str, BeforeValidator(_duration)] | None = None
    trials: PositiveInt | None = None
    least_trials: PositiveInt | None = None
    pruning: bool = True
    refit: bool = False
    workers: PositiveInt | None = None
    images_per_patient: PositiveInt | None = None
    cache_gb: PositiveFloat = 20

    splits: SplitSettings = SplitSettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    decision: DecisionSettings = DecisionSettings()
    limits: Limits = Limits()
    data: DataSettings = DataSettings()
    tiles: TileSettings = TileSettings()

    @property
    def model_files(self) -> list[Path]:
        """Those that hold a user's own models."""
        return [Path(model.rpartition(":")[0]) for model in self.model if ":" in model]

    @property
    def refit_share(self) -> float:
        """The work of refitting a trial, as a share of the work of cross-validating it."""
        return self.refit / ((self.splits.folds - 1) * self.splits.repeats)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Everything that a trial is given, in the order in which it is drawn."""
        return {"model": Parameter(choices=self.model), **self.params}

    def first(self, model: str) -> Values:
        """A typical configuration of one family: its first start, completed by first choices."""
        start = next((start for start in self.start if start.get("model", model) == model), {})
        values: Values = {"model": model}
        for name, parameter in self.params.items():
            if parameter.applies(values):
                values[name] = start.get(name, parameter.landmarks[0])
        return values

    def grid(self, limit: int) -> list[Values] | None:
        """Every configuration, or None if there are more than `limit`."""
        if not self.model:
            return []
        grid: list[Values] = [{}]
        for name, parameter in self.parameters.items():
            if parameter.choices is None:
                return None
            options = [{name: choice} for choice in parameter.choices]
            grid = [
                values | one for values in grid for one in (options if parameter.applies(values) else [{}])
            ]
            if len(grid) > limit:
                return None
        return grid
