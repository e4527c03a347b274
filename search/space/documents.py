"""Reading YAML that a person wrote into a typed section, with messages that name the fault."""

from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.error import MarkedYAMLError

from search.errors import InputError, nearest

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_ALIASES = 20

Document = TypeVar("Document", bound=BaseModel)


def read_mapping(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a YAML file.")
    content = parse(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value'.")
    return content


def parse(text: str | bytes, origin: str) -> Any:
    """YAML 1.2, in which `1e-4` is a number and a repeated key is an error."""
    try:
        depth = aliases = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, events.CollectionStartEvent)
            depth -= isinstance(event, events.CollectionEndEvent)
            aliases += isinstance(event, events.AliasEvent)
            if depth > MAX_DEPTH or aliases > MAX_ALIASES:
                raise InputError(f"{origin}: past the limit of {MAX_DEPTH} levels or {MAX_ALIASES} aliases.")
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        raise InputError(f"{origin}, line {error.problem_mark.line + 1}: {error.problem}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{origin}: not readable as YAML text in UTF-8 ({cause}).") from None


def validate(kind: type[Document], content: dict[str, Any], origin: str) -> Document:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys, known = _locate(kind, fault["loc"])
    if fault["type"] == "extra_forbidden":
        raise InputError(f"{origin}: unknown key '{'.'.join(keys)}'. {nearest(keys[-1], known)}")
    raise InputError(f"{origin}: '{'.'.join(keys)}': {explain(fault, known)}")


def explain(fault: ErrorDetails, options: list[str]) -> str:
    if fault["type"] == "missing":
        return "this key is required."
    given = f"{fault['input']!r:.80}"
    if fault["type"] == "literal_error" and options:
        return f"{given} is not valid. {nearest(str(fault['input']), options)}"
    if fault["type"] in ("model_type", "dict_type"):
        return f"expected keys and values, but got {given}."
    problem = fault["msg"].removeprefix("Value error, ").replace("Input should be", "should be")
    return f"{problem}; got {given}."


def words(annotation: Any) -> list[str]:
    """The strings that a type allows."""
    if isinstance(annotation, str):
        return [annotation]
    return [word for inner in get_args(annotation) for word in words(inner)]


def _locate(kind: Any, location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The keys that lead to a fault, and the keys or words that are valid there."""
    keys: list[str] = []
    for key in location:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            if key not in kind.model_fields:
                return [*keys, str(key)], list(kind.model_fields)
            kind = kind.model_fields[str(key)].annotation
        elif getattr(kind, "__origin__", None) in (dict, tuple):
            kind = get_args(kind)[kind.__origin__ is dict]
        else:
            break  # what follows names a member of a union, not a key
        keys.append(str(key))
    return keys, words(kind)
