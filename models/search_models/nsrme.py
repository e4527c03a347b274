"""NSRME (Moitra and Mandal, Multimedia Tools and Applications, 2022) and its two sequential baselines.

The layer sizes are ours. All three are built from the same parts, so a search compares their wiring alone.
"""

from collections.abc import Mapping
from math import ceil
from typing import Any

import keras
import keras_tuner
from keras import KerasTensor, layers

from search_models.family import BN_MOMENTUM, Family, classifier

Values = Mapping[str, Any]

_MAX, _MEAN = layers.MaxPooling2D, layers.AveragePooling2D
# The kernel size of the middle convolution, and the pooling after each of the three.
_BRANCHES = (
    (3, (_MAX, _MAX, _MAX)),
    (5, (_MEAN, _MAX, _MEAN)),
    (1, (_MAX, _MEAN, _MEAN)),
    (3, (_MEAN, _MEAN, _MAX)),
    (5, (_MAX, _MEAN, _MAX)),
    (1, (_MEAN, _MAX, _MAX)),
)
_MOST_ROWS = 8


class NSRME(Family):
    """Unlike convolutional branches side by side, read row by row by two bidirectional LSTMs."""

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        hp.Int("branches", 2, len(_BRANCHES), default=4)
        hp.Boolean("reinjection", default=True)
        _declare_shared(hp, recurrent=True)

    def network(self, values: Values) -> keras.Model:
        pixels, x = _input(self.image_size)
        filters, l2 = values["filters"], values["l2"]
        designs = _BRANCHES[: values["branches"]]
        branches = [
            _unit(_unit(x, filters // 2, 1, pools[0], l2), filters, kernel, pools[1], l2)
            for kernel, pools in designs
        ]
        if values["reinjection"]:
            # Branch n // 2 into branch n: with four branches, the published second into fourth.
            branches[-1] = layers.Add(name="reinjection")([branches[len(branches) // 2 - 1], branches[-1]])
        maps = [_unit(y, filters, 3, pools[2], l2) for y, (_, pools) in zip(branches, designs, strict=True)]
        x = _read_rows(_coarse(layers.Concatenate()(maps)), values["lstm_units"], depth=2)
        return keras.Model(pixels, _head(x, values, self.classes), name="nsrme")


class CNN(Family):
    """One chain of convolutions, flattened into dense layers."""

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        _declare_shared(hp, recurrent=False)

    def network(self, values: Values) -> keras.Model:
        pixels, x = _input(self.image_size)
        x = layers.Flatten()(_chain(x, values))
        return keras.Model(pixels, _head(x, values, self.classes), name="cnn")


class CNNBiRNN(Family):
    """The chain of `CNN`, read row by row by one bidirectional LSTM."""

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        _declare_shared(hp, recurrent=True)

    def network(self, values: Values) -> keras.Model:
        pixels, x = _input(self.image_size)
        x = _read_rows(_chain(x, values), values["lstm_units"], depth=1)
        return keras.Model(pixels, _head(x, values, self.classes), name="cnn_birnn")


def _declare_shared(hp: keras_tuner.HyperParameters, recurrent: bool) -> None:
    hp.Int("filters", 4, 128, default=16)
    if recurrent:
        hp.Int("lstm_units", 4, 256, default=32)
    hp.Float("l2", 0.0, 0.1, default=1e-4)
    hp.Int("dense_units", 8, 2048, default=64)
    hp.Float("dropout", 0.0, 0.9, default=0.2)


def _input(image_size: int) -> tuple[KerasTensor, KerasTensor]:
    pixels = keras.Input((image_size, image_size, 3))
    return pixels, layers.Rescaling(1 / 127.5, offset=-1)(pixels)


def _unit(x: KerasTensor, filters: int, kernel: int, pooling: type[keras.Layer], l2: float) -> KerasTensor:
    penalty = keras.regularizers.L2(l2) if l2 else None
    x = layers.Conv2D(filters, kernel, padding="same", use_bias=False, kernel_regularizer=penalty)(x)
    x = layers.ReLU()(layers.BatchNormalization(momentum=BN_MOMENTUM)(x))
    return pooling(2, padding="same")(x)


def _chain(x: KerasTensor, values: Values) -> KerasTensor:
    for stage in range(3):
        x = _unit(x, values["filters"] * 2**stage, 3, _MAX, values["l2"])
    return _coarse(x)


def _coarse(x: KerasTensor) -> KerasTensor:
    """Keeps the layers that read the map from growing with the image."""
    factor = ceil(x.shape[1] / _MOST_ROWS)
    return layers.AveragePooling2D(factor, padding="same")(x) if factor > 1 else x


def _read_rows(x: KerasTensor, units: int, depth: int) -> KerasTensor:
    _, rows, columns, channels = x.shape
    x = layers.Reshape((rows, columns * channels))(x)
    for remaining in reversed(range(depth)):
        x = layers.Bidirectional(layers.LSTM(units, return_sequences=remaining > 0))(x)
    return x


def _head(x: KerasTensor, values: Values, classes: int) -> KerasTensor:
    x = layers.Dense(values["dense_units"], activation="relu")(x)
    return classifier(layers.Dropout(values["dropout"])(x), classes)
