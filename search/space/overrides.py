"""Applying `--set` to a space file's content."""

from collections.abc import Iterable, Mapping
from typing import Any

from search.errors import InputError, nearest
from search.space import documents
from search.space.base import Section
from search.space.data import DataSettings, TrainedDataSettings
from search.space.schema import Space
from search.space.tiles import TileSettings

SECTIONS = ("splits", "ensemble", "decision", "limits", "data", "tiles")


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as width=16; got '{assignment}'.")
        overrides[key.strip()] = documents.parse(value, f"--set {key}")
    return overrides


def setting_paths() -> dict[str, list[str]]:
    """Where each setting lies in a space file, by its bare name."""
    paths = {name: [name] for name in Space.model_fields}
    for section in SECTIONS:
        paths |= {name: [section, name] for name in type(Space.model_fields[section].default).model_fields}
    return paths


def override(content: dict[str, Any], overrides: Mapping[str, Any]) -> set[str]:
    """Apply overrides in place, and return the names of the parameters among them."""
    parameters: set[str] = set()
    for key, value in overrides.items():
        head, *rest = key.split(".")
        path = [*setting_paths().get(head, ["params", head]), *rest]
        target = content
        for step in path[:-1]:
            if not isinstance(target.get(step), dict):
                target[step] = {}
            target = target[step]
        target[path[-1]] = value
        parameters.update(path[1:2] if path[0] == "params" else {"model"} & {path[0]})
    return parameters


class _ReadingSettings(Section):
    data: TrainedDataSettings = TrainedDataSettings()
    tiles: TileSettings = TileSettings()


def reading_settings(
    stored: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[DataSettings, TileSettings]:
    """The `data` and `tiles` sections alone, for commands that read files without a space."""
    known = {name: path for name, path in setting_paths().items() if path[0] in _ReadingSettings.model_fields}
    for key in overrides:
        if key.partition(".")[0] not in known:
            raise InputError(f"--set: '{key}' is not a setting for reading files. {nearest(key, known)}")
    content = {section: dict(stored.get(section, {})) for section in _ReadingSettings.model_fields}
    override(content, overrides)
    settings = documents.validate(_ReadingSettings, content, "--set")
    return settings.data, settings.tiles
