"""MobileNet and MobileNetV2 from timm's weights, for which KerasHub has no converter."""

from collections.abc import Mapping
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, layers
from safetensors.numpy import load_file

Weights = Mapping[str, np.ndarray]

_STAGE_STRIDES = {"mobilenetv1": (1, 2, 2, 2, 2), "mobilenetv2": (1, 2, 2, 2, 1, 2, 1)}


def is_mobilenet(architecture: str) -> bool:
    return architecture.partition("_")[0] in _STAGE_STRIDES


def load_mobilenet(architecture: str, file: Path) -> keras.Model:
    """Normalised images to the last feature map. Widths and depths are read from the weights."""
    weights = load_file(file)
    version = architecture.partition("_")[0]
    images = keras.Input((None, None, 3))
    x = _unit(images, weights, "conv_stem", "bn1", stride=2)
    for stage, stride in enumerate(_STAGE_STRIDES[version]):
        block = 0
        while f"blocks.{stage}.{block}.conv_dw.weight" in weights:
            x = _block(
                x, weights, f"blocks.{stage}.{block}", 1 if block else stride, version == "mobilenetv2"
            )
            block += 1
    if "conv_head.weight" in weights:
        x = _unit(x, weights, "conv_head", "bn2")
    return keras.Model(images, x)


def _block(x: KerasTensor, weights: Weights, name: str, stride: int, linear_output: bool) -> KerasTensor:
    expands = f"{name}.conv_pwl.weight" in weights
    convolutions = ["conv_pw", "conv_dw", "conv_pwl"] if expands else ["conv_dw", "conv_pw"]
    y = x
    for number, convolution in enumerate(convolutions, start=1):
        y = _unit(
            y,
            weights,
            f"{name}.{convolution}",
            f"{name}.bn{number}",
            stride=stride if convolution == "conv_dw" else 1,
            linear=linear_output and number == len(convolutions),
        )
    residual = linear_output and stride == 1 and x.shape[-1] == y.shape[-1]
    return layers.Add()([x, y]) if residual else y


def _unit(
    x: KerasTensor, weights: Weights, convolution: str, norm: str, stride: int = 1, linear: bool = False
) -> KerasTensor:
    kernel = weights[f"{convolution}.weight"]
    filters, _, size, _ = kernel.shape
    options = {"strides": stride, "use_bias": False, "name": convolution.replace(".", "_")}
    if convolution.endswith("conv_dw"):
        layer = layers.DepthwiseConv2D(size, depthwise_initializer="zeros", **options)
        kernel = kernel.transpose(2, 3, 0, 1)
    else:
        layer = layers.Conv2D(filters, size, kernel_initializer="zeros", **options)
        kernel = kernel.transpose(2, 3, 1, 0)
    normalise = layers.BatchNormalization(epsilon=1e-5, name=norm.replace(".", "_"))
    x = normalise(layer(layers.ZeroPadding2D(size // 2)(x) if size > 1 else x))
    layer.set_weights([kernel])
    normalise.set_weights(
        [weights[f"{norm}.{key}"] for key in ("weight", "bias", "running_mean", "running_var")]
    )
    return x if linear else layers.ReLU(max_value=6)(x)
