"""The family that a space's `model` names: one of ours, or a user's KerasTuner HyperModel."""

import inspect
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import keras
import keras_tuner
import numpy as np

from search.errors import InputError, first_line, nearest
from search.inference.user_code import custom_objects, import_file
from search_models import FAMILIES, Family


class UserFamily(Family):
    """Wraps a HyperModel. Its constructor is given whichever of the usual arguments it takes."""

    source: ClassVar[Path]
    hypermodel: ClassVar[type[keras_tuner.HyperModel]]

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        """A plain HyperModel declares them while it builds; some appear only in its deepest network."""
        self._built(hp)
        hp.values |= {one.name: one.max_value for one in hp.space if type(one).__name__ == "Int"}
        self._built(hp)

    def network(self, values: Mapping[str, Any]) -> keras.Model:
        hp = keras_tuner.HyperParameters()
        hp.values |= values
        built = self._built(hp)
        shape = built.input_shape[1:]
        size = shape[0] or self.image_size
        if len(shape) != 3 or shape[1] not in (None, size) or shape[2] != 3:
            raise InputError(f"{self.source}: the network must take square RGB images; it takes {shape}.")
        if built.output_shape[1:] != (self.classes,):
            raise InputError(
                f"{self.source}: the network must have an output for each of {self.classes} classes; "
                f"it has {built.output_shape[1:]}."
            )
        pixels = keras.Input((size, size, 3))
        scores = np.asarray(built(np.full((1, size, size, 3), 128, np.float32)), np.float32)
        ending = "linear" if scores.min() >= 0 and np.isclose(scores.sum(), 1, atol=0.02) else "softmax"
        return keras.Model(pixels, keras.layers.Activation(ending, dtype="float32")(built(pixels)))

    def prepare(self, choices: Mapping[str, Sequence[Any]]) -> None:
        """Find out now, not after the last trial, whether the network can be saved and loaded."""
        network = self.network({})
        with tempfile.TemporaryDirectory() as scratch:
            try:
                network.save(path := Path(scratch, "network.keras"))
                keras.saving.load_model(path, custom_objects(self.source), compile=False)
            except Exception as error:
                raise InputError(
                    f"{self.source}: the network cannot be saved and loaded again ({first_line(error)}). "
                    "Define custom layers in this file, with get_config, and use no lambda."
                ) from error

    def _built(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        size = self.image_size
        usual = {
            "classes": self.classes,
            "num_classes": self.classes,
            "image_size": size,
            "input_shape": (size, size, 3),
        }
        taken = inspect.signature(self.hypermodel).parameters
        try:
            built = self.hypermodel(**{name: value for name, value in usual.items() if name in taken}).build(
                hp
            )
            built.compiled = False  # its optimiser is not used, and must not be saved with it
            _ = built.input_shape
        except Exception as error:
            raise InputError(f"{self.source}: building the network failed ({first_line(error)}).") from error
        return built


def family(model: str) -> type[Family]:
    """`model` is a name in FAMILIES, or `FILE.py:CLASS`."""
    file, _, name = model.rpartition(":")
    if not file:
        return FAMILIES[model]
    if not Path(file).is_file() or not file.endswith(".py"):
        raise InputError(f"There is no Python file '{file}'.")
    try:
        module = import_file(Path(file))
    except Exception as error:
        raise InputError(f"{file} cannot be imported ({first_line(error)}).") from error
    found = {
        key: one
        for key, one in vars(module).items()
        if isinstance(one, type) and issubclass(one, keras_tuner.HyperModel)
    }
    if name not in found:
        raise InputError(
            f"{file} has no KerasTuner HyperModel called '{name}'. {nearest(name, found) if found else ''}"
        )
    return _wrapped(found[name], Path(file).resolve())


@cache
def _wrapped(hypermodel: type[keras_tuner.HyperModel], source: Path) -> type[Family]:
    return type(hypermodel.__name__, (UserFamily,), {"source": source, "hypermodel": hypermodel})
