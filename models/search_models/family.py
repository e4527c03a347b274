"""What the platform asks of an architecture."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import keras
import keras_tuner

FROZEN = "frozen"
TRAINED = "trained"
BN_MOMENTUM = 0.9
"""Keras's default of 0.99 leaves batch-norm statistics stale in runs of a few hundred steps."""


class UnavailableWeights(Exception):
    """Pretrained weights cannot be had; the message says how to supply them."""


class Family(keras_tuner.HyperModel):
    """A KerasTuner HyperModel from raw 0-255 RGB pixels to class probabilities.

    A network that starts with layers which never train is built as two nested models, named `FROZEN` and
    `TRAINED` and joined by one tensor, so that the first can be computed once and cached.
    """

    open_choices: ClassVar[frozenset[str]] = frozenset()
    """Hyperparameters that take values beyond their declared choices; `prepare` checks those."""
    smallest_image: ClassVar[int] = 32
    largest_zoom: ClassVar[float] = 1.0
    """How far it pays to enlarge images beyond their own size."""

    def __init__(self, classes: int, image_size: int) -> None:
        super().__init__()
        self.classes = classes
        self.image_size = image_size

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        """Declare every hyperparameter, with the widest values that work and the published default."""
        raise NotImplementedError

    def network(self, values: Mapping[str, Any]) -> keras.Model:
        """The uncompiled network, given a value for every active hyperparameter."""
        raise NotImplementedError

    def prepare(self, choices: Mapping[str, Sequence[Any]]) -> None:
        """Fetch what trials will need, given the values that a space lists for each hyperparameter."""

    def frozen_key(self, values: Mapping[str, Any]) -> str | None:
        """Readable text that is equal exactly when frozen parts compute the same; None without one."""
        return None

    @classmethod
    @cache
    def declared(cls) -> dict[str, Any]:
        """The family's KerasTuner hyperparameters, by name."""
        hp = keras_tuner.HyperParameters()
        cls(2, cls.smallest_image).declare_hyperparameters(hp)
        return {hyperparameter.name: hyperparameter for hyperparameter in hp.space}

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        self.declare_hyperparameters(hp)
        network = self.network(hp.values)
        network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        return network


def classifier(x: keras.KerasTensor, classes: int) -> keras.KerasTensor:
    """The last layer of every family; float32 keeps the loss exact under mixed precision."""
    return keras.layers.Dense(classes, activation="softmax", dtype="float32")(x)
