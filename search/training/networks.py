"""From a trial's values to its network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras

from search.space import families
from search_models.family import FROZEN, TRAINED


@dataclass(frozen=True)
class Network:
    whole: keras.Model
    trained: keras.Model
    """The whole, or what follows the frozen part."""
    frozen: keras.Model | None
    frozen_key: str | None


def build(values: Mapping[str, Any], classes: int, precision: str = "float32") -> Network:
    """`values` holds `model` and `image_size`; a hyperparameter that it lacks takes the family's default."""
    family = families.family(values["model"])(classes, values["image_size"])
    complete = {name: declared.default for name, declared in family.declared().items()} | dict(values)
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        whole = family.network(complete)
    finally:
        keras.config.set_dtype_policy(previous)
    if key := family.frozen_key(complete):
        return Network(whole, whole.get_layer(TRAINED), whole.get_layer(FROZEN), key)
    return Network(whole, whole, None, None)
