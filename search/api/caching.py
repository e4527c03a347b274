"""Seeing, limiting and clearing a workspace's cache."""

import math
from pathlib import Path

from pydantic import BaseModel

from search.cache import Cache
from search.errors import InputError
from search.workspace import Workspace


class CacheUse(BaseModel, frozen=True):
    gigabytes: dict[str, float]
    limit_gb: float
    """For pixels and tiles together."""


def cache(
    *, clear: bool = False, limit_gb: float | None = None, workspace: str | Path = "searches"
) -> CacheUse:
    """Whatever is removed is made again when it is next needed."""
    held = Cache(Workspace(workspace))
    if limit_gb is not None:
        if not 0 <= limit_gb < math.inf:
            raise InputError(f"--limit takes a number of gigabytes; got {limit_gb}.")
        held.set_limit(limit_gb)
    if clear:
        held.clear()
    return CacheUse(
        gigabytes={part: size / 1e9 for part, size in held.sizes().items()}, limit_gb=held.limit_gb
    )
