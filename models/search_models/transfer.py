"""Transfer learning (Koo et al., Quant. Imaging Med. Surg., 2023): a pretrained backbone, partly frozen."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np
from keras import KerasTensor, layers

from search_models.family import BN_MOMENTUM, FROZEN, TRAINED, Family, classifier
from search_models.graph import forget_consumers, replay
from search_models.pretrained.blocks import Blocks, find_blocks
from search_models.pretrained.copies import Copier
from search_models.pretrained.loading import KEPT_BACKBONES, pretrained_steps
from search_models.pretrained.presets import BACKBONES, Preset, locate

DEFAULT_BACKBONE = "resnet50"


class Transfer(Family):
    """The defaults are the published head and freeze ratio.

    Networks with the same `frozen_key` and dtype policy may share their `FROZEN`; `TRAINED` is always new.
    """

    open_choices = frozenset({"backbone"})
    largest_zoom = 2.5

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        hp.Choice("backbone", list(BACKBONES), default=DEFAULT_BACKBONE)
        hp.Float("freeze_ratio", 0.0, 1.0, default=0.8)
        hp.Choice("pooled_stages", ["last", "all"], default="last")
        hp.Choice("head", ["mlp", "linear"], default="mlp")
        hp.Int("dense_units", 8, 2048, default=512)
        hp.Float("dropout", 0.0, 0.9, default=0.5)

    def prepare(self, choices: Mapping[str, Sequence[Any]]) -> None:
        backbones = list(dict.fromkeys(map(str, choices.get("backbone", [DEFAULT_BACKBONE]))))
        with ThreadPoolExecutor(max_workers=4) as downloads:
            presets = list(downloads.map(locate, backbones))
        for backbone, preset in zip(backbones, presets, strict=True):
            if backbone not in BACKBONES:  # Loading is slow, and the named ones are known to load.
                _blocks(preset, self.image_size)

    def frozen_key(self, values: Mapping[str, Any]) -> str | None:
        split = self._split(values)
        if not split.frozen_blocks:
            return None
        backbone = str(values["backbone"])
        name = Path(backbone).name if backbone not in BACKBONES and "://" not in backbone else backbone
        pooling = f", pooling {split.pooling}" if split.pooling else ""
        return (
            f"{name}@{split.preset.identity}, {split.frozen_blocks} of {len(split.blocks.ends)} blocks"
            f"{pooling}, {self.image_size} px"
        )

    def network(self, values: Mapping[str, Any]) -> keras.Model:
        split = self._split(values)
        pixels = keras.Input((self.image_size, self.image_size, 3), name="pixels")
        if not split.frozen_blocks:
            return keras.Model(pixels, self._trained_part(pixels, split, values), name="transfer")
        frozen = _frozen_part(split)
        features = keras.Input(frozen.output_shape[1:], name="features")
        trained = keras.Model(features, self._trained_part(features, split, values), name=TRAINED)
        return keras.Model(pixels, trained(frozen(pixels)), name="transfer")

    def _split(self, values: Mapping[str, Any]) -> "_Split":
        preset = locate(str(values["backbone"]))
        blocks = _blocks(preset, self.image_size)
        count = blocks.frozen_count(values["freeze_ratio"])
        return _Split(preset, blocks, count, values["pooled_stages"] if count == len(blocks.ends) else None)

    def _trained_part(self, x: KerasTensor, split: "_Split", values: Mapping[str, Any]) -> KerasTensor:
        if split.pooling is None:
            steps = split.blocks.steps[split.frozen_steps :]
            copied = replay(steps, {id(steps[0].inputs[0]): x}, Copier())
            x = _pooled([copied[id(split.blocks.stages[-1])]])
        # Pooled features differ in scale by orders of magnitude, between stages and between backbones.
        x = layers.BatchNormalization(momentum=BN_MOMENTUM, epsilon=1e-5, dtype="float32", name="head_norm")(
            x
        )
        if values["head"] == "mlp":
            x = layers.Dense(values["dense_units"], activation="relu", name="head_dense")(x)
        return classifier(layers.Dropout(values["dropout"], name="head_dropout")(x), self.classes)


@dataclass(frozen=True)
class _Split:
    preset: Preset
    blocks: Blocks
    frozen_blocks: int
    pooling: str | None
    """What the frozen part pools; None unless it is the whole backbone."""

    @property
    def frozen_steps(self) -> int:
        return self.blocks.ends[self.frozen_blocks - 1].steps_before if self.frozen_blocks else 0


@dataclass(frozen=True)
class _Frozen:
    model: keras.Model
    originals: Sequence[tuple[keras.Variable, keras.Variable]]

    def is_untouched(self) -> bool:
        """A caller may have unfrozen the model, or loaded other weights into it."""
        return not self.model.trainable and all(
            np.array_equal(original.value, copy.value) for original, copy in self.originals
        )


_frozen_parts: OrderedDict[tuple[_Split, str], _Frozen] = OrderedDict()


@lru_cache(maxsize=KEPT_BACKBONES)
def _blocks(preset: Preset, image_size: int) -> Blocks:
    return find_blocks(pretrained_steps(preset, image_size))


def _frozen_part(split: _Split) -> keras.Model:
    key = (split, keras.config.dtype_policy().name)
    kept = _frozen_parts.pop(key, None)
    frozen = _frozen_parts[key] = kept if kept and kept.is_untouched() else _build_frozen(split)
    while len(_frozen_parts) > KEPT_BACKBONES:
        _frozen_parts.popitem(last=False)
    forget_consumers(frozen.model)
    return frozen.model


def _build_frozen(split: _Split) -> _Frozen:
    steps = split.blocks.steps[: split.frozen_steps]
    pixels = keras.Input(steps[0].inputs[0].shape[1:], name="pixels")
    copier = Copier()
    copied = replay(steps, {id(steps[0].inputs[0]): pixels}, copier)
    if split.pooling is None:
        features = copied[id(split.blocks.ends[split.frozen_blocks - 1].tensor)]
    else:
        stages = split.blocks.stages if split.pooling == "all" else split.blocks.stages[-1:]
        features = _pooled([copied[id(stage)] for stage in stages])
    model = keras.Model(pixels, features, name=FROZEN)
    model.trainable = False
    originals = [
        pair
        for layer, copy in copier.copies.items()
        if isinstance(layer, keras.Layer)
        for pair in zip(layer.weights, copy.weights, strict=True)
    ]
    return _Frozen(model, originals)


def _pooled(stages: Sequence[KerasTensor]) -> KerasTensor:
    """The mean of each stage over its positions, and the last stage's class token if it has one."""
    vectors = []
    for index, stage in enumerate(stages):
        pool = layers.GlobalAveragePooling2D if stage.ndim == 4 else layers.GlobalAveragePooling1D
        vectors.append(pool(name=f"pooled_{index}")(stage))
    last = stages[-1]
    if last.ndim == 3 and isqrt(last.shape[1]) ** 2 != last.shape[1]:
        first = layers.Cropping1D((0, last.shape[1] - 1), name="first_token")(last)
        vectors.append(layers.Flatten(name="class_token")(first))
    return layers.Concatenate(name="pooled")(vectors) if len(vectors) > 1 else vectors[0]
