"""Importing the file that holds a user's own model and layers."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def import_file(path: Path) -> ModuleType:
    """Under a name made from its content, so that it can hide no other module."""
    name = f"user_model_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        specification = importlib.util.spec_from_file_location(name, path)
        assert specification and specification.loader
        sys.modules[name] = module = importlib.util.module_from_spec(specification)
        try:
            specification.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def custom_objects(path: Path) -> dict[str, Any]:
    """The classes and functions that the file defines, as Keras wants them for loading a network."""
    module = import_file(path)
    return {
        name: one for name, one in vars(module).items() if getattr(one, "__module__", None) == module.__name__
    }
