"""Reading YAML that a person wrote into a typed section, with messages that name the fault."""

import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError

from search.errors import InputError, nearest

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_ALIASES = 20


# Web pages and word processors leave these. They look like a space, or like nothing, but are text to YAML.
_LOOK_ALIKES = str.maketrans("\u00a0\u2007\u2009\u202f\u3000", " " * 5, "\u200b\u2060\ufeff")
_SLIPS = {
    r"^\s*```": "Remove the lines of backticks.",
    r"(?:^ *|:)\t": "Use spaces, not tabs.",
    r"[\u2018\u2019\u201c\u201d]": "Use straight quotation marks.",
    r"^[\s-]*\w+(?::\S|\s*[=\uff1a])": "Write 'key: value', with a colon and a space.",
}


class _Constructor(SafeConstructor):
    def number_or_name(self, node: Any) -> Any:
        """`007` may be a class, so it stays text. Where a number is wanted, it is still read as one."""
        return node.value if re.fullmatch(r"0\d+", node.value) else self.construct_yaml_int(node)


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.number_or_name)


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a YAML file.")
        content = parse(path.read_text(encoding="utf-8"), str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value', with a space after the colon.")
    return content


def parse(text: str, origin: str) -> Any:
    """YAML 1.2, in which `1e-4` is a number and a repeated key is an error."""
    text = text.translate(_LOOK_ALIKES)
    try:
        depth = aliases = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, events.CollectionStartEvent)
            depth -= isinstance(event, events.CollectionEndEvent)
            aliases += isinstance(event, events.AliasEvent)
            if depth > MAX_DEPTH or aliases > MAX_ALIASES:
                raise InputError(f"{origin}: past the limit of {MAX_DEPTH} levels or {MAX_ALIASES} aliases.")
        loader = YAML(typ="safe", pure=True)
        loader.Constructor = _Constructor
        return loader.load(text)
    except MarkedYAMLError as error:
        raise InputError(f"{origin}, {_syntax_fault(error, text)}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{origin}: not readable as YAML ({str(error).splitlines()[0]}).") from None


def _syntax_fault(error: MarkedYAMLError, text: str) -> str:
    """The parser often notices a slip only on the line after it."""
    lines, noticed = [*text.split("\n"), ""], error.problem_mark.line
    earlier = (n for n in reversed(range(noticed)) if lines[n].strip()[:1] not in ("", "#"))
    for number in (noticed, next(earlier, noticed)):
        for slip, advice in _SLIPS.items():
            if re.search(slip, lines[number].partition("#")[0]):
                return f"line {number + 1} ({lines[number].strip():.60}): {advice}"
    began = error.context_mark.line if error.context_mark and "flow" in str(error.context) else noticed
    unclosed = f" Is the bracket on line {began + 1} closed?" if began != noticed else ""
    return f"line {noticed + 1}: {error.problem}.{unclosed}"


def validate[Document: BaseModel](kind: type[Document], content: dict[str, Any], origin: str) -> Document:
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
    if fault["input"] is None:
        return "it has no value. Give one, or remove the key."
    if fault["type"] == "tuple_type":
        return f"expected a list in square brackets, but got {given}."
    if fault["type"] == "string_type" and not isinstance(fault["input"], list | dict):
        return f"put {fault['input']} in quotation marks if it is a name."
    if fault["type"].endswith("_parsing") and re.fullmatch(r"[\d.]+(?:,\d+| ?%)", str(fault["input"])):
        return f"write a number without a comma or %, such as 0.25; got {given}."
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
