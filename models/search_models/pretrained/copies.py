"""Copies of pretrained layers, so that training never touches the weights later builds start from."""

from typing import Any

import keras
from keras import layers

from search_models.family import BN_MOMENTUM


def blank_copy(operation: Any, **changes: Any) -> Any:
    """An unbuilt layer like `operation`, under the global dtype policy."""
    config = operation.get_config()
    config.pop("dtype", None)
    # Drawing random weights that are about to be replaced would be most of the cost of a build.
    config.update({key: "zeros" for key in ("kernel_initializer", "depthwise_initializer") if key in config})
    if isinstance(operation, layers.BatchNormalization):
        config["momentum"] = BN_MOMENTUM
    return type(operation).from_config(config | changes)


def copy_weights(source: keras.Layer, target: keras.Layer) -> None:
    for old, new in zip(source.weights, target.weights, strict=True):
        new.assign(old.value)


class Copier:
    """Applies a copy of each layer in place of the layer. A layer that is used twice is copied once."""

    def __init__(self) -> None:
        self.copies: dict[Any, Any] = {}
        self._names: set[str] = set()

    def __call__(self, operation: Any, *args: Any, **kwargs: Any) -> Any:
        if operation in self.copies:
            return self.copies[operation](*args, **kwargs)
        # Normalised pixels lose visible detail in 16 bits, and rounding them twice loses more.
        changes = {"dtype": "float32"} if isinstance(operation, layers.Rescaling) else {}
        copy = self.copies[operation] = blank_copy(operation, name=self._free_name(operation.name), **changes)
        result = copy(*args, **kwargs)
        if isinstance(operation, keras.Layer):
            copy_weights(operation, copy)
        return result

    def _free_name(self, name: str) -> str:
        """Layers lifted out of different blocks may share a name, which one model does not allow."""
        free = name if name not in self._names else f"{name}_copy{len(self._names)}"
        self._names.add(free)
        return free
