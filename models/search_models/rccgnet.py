"""RCCGNet (Chanchal et al., Scientific Reports, 2023): residual blocks whose paths share channels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import keras_tuner
from keras import KerasTensor, layers

from search_models.family import BN_MOMENTUM, Family, classifier


class RCCGNet(Family):
    """The defaults are the published network."""

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        hp.Int("width", 8, 128, default=16)
        hp.Int("stages", 1, 5, default=3)
        hp.Int("blocks", 1, 4, default=2)
        hp.Int("scr_groups", 2, 8, default=2)
        hp.Boolean("scr", default=True)
        hp.Boolean("channel_sharing", default=True)
        hp.Boolean("gate", default=True)
        hp.Float("bn_momentum", 0.5, 0.999, default=BN_MOMENTUM)

    def network(self, values: Mapping[str, Any]) -> keras.Model:
        parts = _Parts(values["scr_groups"], values["channel_sharing"], values["gate"], values["bn_momentum"])
        pixels = keras.Input((self.image_size, self.image_size, 3))
        x = layers.Rescaling(1 / 127.5, offset=-1)(pixels)
        for stage in range(values["stages"]):
            if stage:
                x = layers.MaxPooling2D()(x)
            x = parts.unit(x, values["width"] * 2**stage)
            for _ in range(values["blocks"] if values["scr"] else 0):
                x = parts.scr_block(x)
        x = layers.GlobalAveragePooling2D()(x)
        for _ in range(2):
            x = layers.Dense(128, activation="relu")(x)
        return keras.Model(pixels, classifier(x, self.classes), name="rccgnet")


@dataclass(frozen=True)
class _Parts:
    groups: int
    channel_sharing: bool
    gate: bool
    bn_momentum: float

    def unit(self, x: KerasTensor, width: int) -> KerasTensor:
        x = layers.Conv2D(width, 3, padding="same")(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=self.bn_momentum)(x))

    def scr_block(self, x: KerasTensor) -> KerasTensor:
        width = x.shape[-1]
        y = self.unit(x, width)
        inputs = shared_channels(x, y, self.groups) if self.channel_sharing else [x, y]
        paths = [self.unit(path, width) for path in inputs]
        if self.gate:
            paths = [_gated(path) for path in paths]
        return layers.ReLU()(layers.Add()([*paths, x]))


def shared_channels(x: KerasTensor, y: KerasTensor, groups: int) -> list[KerasTensor]:
    """One path a group: path k is `y` with its k-th group of channels taken from `x`."""
    cuts = [x.shape[-1] * group // groups for group in range(1, groups)]
    xs, ys = keras.ops.split(x, cuts, axis=-1), keras.ops.split(y, cuts, axis=-1)
    return [layers.Concatenate()([*ys[:k], xs[k], *ys[k + 1 :]]) for k in range(groups)]


def _gated(x: KerasTensor) -> KerasTensor:
    pooled = layers.GlobalAveragePooling2D(keepdims=True)(x)
    return layers.Multiply()([x, layers.Conv2D(x.shape[-1], 1, activation="sigmoid")(pooled)])
