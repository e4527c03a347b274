"""Checking a space against the hyperparameters that its model families declare."""

import uuid
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from search.errors import InputError, nearest
from search.libraries import load_keras
from search.space import documents
from search.space.overrides import override, setting_paths
from search.space.parameters import Parameter, Value, Values
from search.space.recipe import Recipe
from search.space.schema import Space
from search.space.shipped import SPACES

RESOLVED = {"model", "params", "start"}
Memory = Callable[[object, Callable[[], Any]], Any]


def load_space(
    space: str | Path, overrides: Mapping[str, Any], remembered: Memory = lambda _, compute: compute()
) -> Space:
    """A space in which every name is known, and every value has its parameter's type and limits.

    Asking the families takes Keras, and so seconds. `remembered` may answer from an earlier time.
    """
    path = SPACES.find(space)
    origin = f"{space} with --set" if overrides else str(space)
    content = {key: value for key, value in documents.read_mapping(path).items() if value is not None}
    content |= {"model": _beside(content["model"], path.parent)} if "model" in content else {}
    overridden = override(content, overrides)
    given = documents.validate(Space, content, origin)

    def resolve() -> Any:
        return _Resolver(given, origin, overridden).resolve().model_dump(mode="json", include=RESOLVED)

    key = (given.model_dump_json(include=RESOLVED), sorted(overridden), code_state(given))
    resolved = Space.model_validate(remembered(key, resolve))
    return given.model_copy(update={name: getattr(resolved, name) for name in RESOLVED})


def code_state(space: Space) -> object:
    """Changes whenever the code behind a space may have. A user's own model may depend on anything."""
    if space.model_files:
        return uuid.uuid4()
    packages = [Path(str(find_spec(name).origin)).parent for name in ("search", "search_models")]  # type: ignore[union-attr]
    return max(file.stat().st_mtime_ns for package in packages for file in package.rglob("*.py"))


class _Resolver:
    def __init__(self, space: Space, origin: str, overridden: set[str]) -> None:
        load_keras()
        from search.space.families import family
        from search_models import FAMILIES

        own = [model for model in space.model if ":" in model]
        self.space, self.origin, self.overridden = space, origin, overridden
        self.types: dict[str, Any] = {"model": Literal[(*FAMILIES, *own)]}
        self.types |= {name: field.rebuild_annotation() for name, field in Recipe.model_fields.items()}
        self.models = tuple(dict.fromkeys(self.typed("model", model, "model") for model in space.model))
        self.owners: dict[str, list[Value]] = {}
        self.foreign: set[str] = set()
        self.declared: dict[str, Parameter] = {}
        for model in (*FAMILIES, *own):
            for name, hyperparameter in family(model).declared().items():
                if model in own:
                    self.declared[name] = _parameter_of(hyperparameter)
                if model in self.models:
                    self.types.setdefault(
                        name, str if name in family(model).open_choices else _type_of(hyperparameter)
                    )
                    self.owners.setdefault(name, []).append(model)
                elif "model" in overridden:
                    self.foreign.add(name)
        # Choosing another family with --set retires the file's parameters for the others.
        self.foreign -= {*self.types, *overridden}

    def resolve(self) -> Space:
        params: dict[str, Parameter] = {}
        for name, parameter in (self.declared | self.space.params).items():
            if self.foreign.intersection(parameter.when):
                self.foreign.add(name)
            if name not in self.foreign:
                params[name] = self.parameter(name, parameter, {"model", *params})
        space = self.space.model_copy(update={"model": self.models, "params": params})
        starts = [self.start(start, f"start.{n}", space) for n, start in enumerate(space.start)]
        distinct = {tuple(sorted(start.items())): start for start in starts if start}
        return space.model_copy(update={"start": tuple(distinct.values())})

    def parameter(self, name: str, parameter: Parameter, earlier: set[str]) -> Parameter:
        key = f"params.{name}"
        if name == "model" or name not in self.types:
            raise self.unknown(name, key)
        when = {}
        for other, allowed in parameter.when.items():
            if other not in earlier:
                problem = f"'{other}' is not a parameter listed above it. {nearest(other, earlier)}"
                raise InputError(f"{self.origin}: '{key}.when': {problem}")
            when[other] = tuple(self.typed(other, value, f"{key}.when.{other}") for value in allowed)
        if (
            name in self.owners
            and name not in Recipe.model_fields
            and len(self.owners[name]) < len(self.models)
        ):
            when.setdefault("model", tuple(self.owners[name]))
        values = [self.typed(name, value, key) for value in parameter.landmarks]
        if parameter.choices:
            return Parameter(choices=tuple(dict.fromkeys(values)), when=when)
        if isinstance(values[0], bool):
            raise InputError(f"{self.origin}: '{key}': takes true or false, not a range.")
        return parameter.model_copy(update={"low": values[0], "high": values[1], "when": when})

    def start(self, start: Values, key: str, space: Space) -> Values:
        kept = {}
        for name, given in start.items():
            if name in self.foreign:
                continue
            if name not in self.types:
                raise self.unknown(name, f"{key}.{name}")
            value = self.typed(name, given, f"{key}.{name}")
            if name in space.parameters and space.parameters[name].allows(value):
                kept[name] = value
            elif name not in self.overridden:
                raise InputError(f"{self.origin}: '{key}.{name}': 'params.{name}' does not allow {given!r}.")
            elif name == "model":
                return {}
        return {name: value for name, value in kept.items() if not space.parameters[name].fixed}

    def typed(self, name: str, value: Any, key: str) -> Any:
        options = documents.words(self.types[name])
        value = {option.casefold(): option for option in options}.get(str(value).casefold(), value)
        try:
            return TypeAdapter(self.types[name]).validate_python(value)
        except ValidationError as error:
            problem = documents.explain(error.errors()[0], options)
            raise InputError(f"{self.origin}: '{key}': {problem}") from None

    def unknown(self, name: str, key: str) -> InputError:
        settings = setting_paths()
        if name in settings:
            hint = f"It is a setting, and belongs at '{'.'.join(settings[name])}'."
        else:
            hint = nearest(name, [*self.types, *(settings if name in self.overridden else ())])
        return InputError(f"{self.origin}: unknown key '{name if name in self.overridden else key}'. {hint}")


def _type_of(hyperparameter: Any) -> Any:
    """The Python type that holds the values of a KerasTuner hyperparameter."""
    if hasattr(hyperparameter, "min_value"):
        number = int if type(hyperparameter).__name__ == "Int" else float
        return Annotated[number, Field(ge=hyperparameter.min_value, le=hyperparameter.max_value)]
    if isinstance(hyperparameter.default, bool):
        return bool
    return Literal[_choices(hyperparameter)]


def _choices(hyperparameter: Any) -> tuple[Value, ...]:
    return (hyperparameter.value,) if hasattr(hyperparameter, "value") else tuple(hyperparameter.values)


def _parameter_of(hyperparameter: Any) -> Parameter:
    """What a user's HyperModel declares is searched, unless the space says otherwise."""
    if hasattr(hyperparameter, "min_value") and hyperparameter.min_value < hyperparameter.max_value:
        log = hyperparameter.sampling == "log"
        if hyperparameter.step is None or (hyperparameter.step == 1 and not log):
            return Parameter(low=hyperparameter.min_value, high=hyperparameter.max_value, log=log)
    return Parameter(choices=_choices(hyperparameter))


def _beside(model: Any, folder: Path) -> Any:
    """A user's model file is named relative to the space file."""
    if isinstance(model, list):
        return [_beside(one, folder) for one in model]
    return str(folder / model) if isinstance(model, str) and ":" in model else model
