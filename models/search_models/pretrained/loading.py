"""A preset as one flat graph from raw pixels to its last features, true to the original implementation."""

from contextlib import redirect_stdout
from functools import lru_cache, partial
from io import StringIO
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from search_models.family import UnavailableWeights
from search_models.graph import Step, inlined, replay, steps_between
from search_models.pretrained.copies import blank_copy, copy_weights
from search_models.pretrained.mobilenet import is_mobilenet, load_mobilenet
from search_models.pretrained.presets import HOW_TO_SUPPLY, Preset

KEPT_BACKBONES = 6

# KerasHub layers that hide a chain of blocks, or a convolution that has a faster form.
_OPENED = frozenset(
    {
        "DINOV2Encoder",
        "ViTEncoder",
        "DepthwiseConvBlock",
        "InvertedResidualBlock",
        "ConvBnActBlock",
        "SqueezeAndExcite2D",
    }
)


def pretrained_steps(preset: Preset, image_size: int) -> list[Step]:
    """Steps from (n, size, size, 3) pixels in 0-255 to a map (n, h, w, c) or tokens (n, t, c).

    Their layers are shared by every caller in the process: copy them, never train them.
    """
    try:
        backbone = _backbone(preset)
        scale, offset = _normalisation(preset)
        x = pixels = keras.Input((image_size, image_size, 3))
        size = _working_size(backbone, image_size)
        if size != image_size:
            x = layers.Resizing(size, size, antialias=size < image_size, name="fit_backbone")(x)
        x = layers.Rescaling(scale.tolist(), offset.tolist(), name="normalise")(x)
        pads_like_torch = preset.read().get("architecture", "").startswith("densenet")
        features = inlined(backbone, x, partial(_apply, pads_like_torch))
        if not isinstance(features, KerasTensor) or features.ndim not in (3, 4):
            raise ValueError("its output is not one feature map or one sequence of tokens")
        return steps_between(pixels, features)
    except Exception as error:  # Converters fail on a bad file with whatever their parser raises.
        raise UnavailableWeights(
            f"Cannot load the weights in {preset.folder} as an image backbone: {error}\n{HOW_TO_SUPPLY}"
        ) from error


@lru_cache(maxsize=KEPT_BACKBONES)
def _backbone(preset: Preset) -> keras.Model:
    architecture = preset.read().get("architecture", "")
    if is_mobilenet(architecture):
        return load_mobilenet(architecture, preset.folder / "model.safetensors")
    import keras_hub

    with redirect_stdout(StringIO()):  # One converter prints a line for each weight.
        backbone = keras_hub.models.Backbone.from_preset(str(preset.folder))
    if [tensor.ndim for tensor in backbone.inputs] != [4]:
        raise ValueError(f"a {type(backbone).__name__} does not take images alone")
    return backbone


def _normalisation(preset: Preset) -> tuple[np.ndarray, np.ndarray]:
    """Scale and offset by channel, from the preset's own files. A guess would spoil features silently."""
    if "registered_name" in preset.read():
        return _measured_normalisation(preset)
    if "pretrained_cfg" in preset.read():
        timm = preset.read()["pretrained_cfg"]
        factor, mean, deviation = 1 / 255, timm["mean"], timm["std"]
    else:
        config = preset.read("preprocessor_config.json")
        factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        normalises = config.get("do_normalize", True)
        mean, deviation = (config["image_mean"], config["image_std"]) if normalises else (0, 1)
    deviations = np.broadcast_to(deviation, 3)
    return factor / deviations, -np.asarray(mean) / deviations


def _measured_normalisation(preset: Preset) -> tuple[np.ndarray, np.ndarray]:
    """Converters keep their constants under many names, so ask what becomes of black and of white."""
    config = preset.read("image_converter.json")
    config["config"] |= {"dtype": "float32", "image_size": (2, 2)}
    probes = np.stack([np.zeros((2, 2, 3), "float32"), np.full((2, 2, 3), 255, "float32")])
    black, white = keras.ops.convert_to_numpy(keras.saving.deserialize_keras_object(config)(probes))[:, 0, 0]
    return (white - black) / 255, black


def _working_size(backbone: keras.Model, image_size: int) -> int:
    if type(backbone).__name__ == "DINOV2Backbone":
        return max(1, round(image_size / backbone.patch_size)) * backbone.patch_size
    return backbone.inputs[0].shape[1] or image_size


def _apply(pads_like_torch: bool, layer: Any, *args: Any, **kwargs: Any) -> Any:
    kind = type(layer).__name__
    if kind in _OPENED:
        x = keras.Input(args[0].shape[1:], dtype=args[0].dtype)
        result = layer.call(x)
        steps = steps_between(x, keras.tree.flatten(result)[0])
        values = replay(steps, {id(x): args[0]}, partial(_apply, pads_like_torch))
        return keras.tree.map_structure(lambda tensor: values[id(tensor)], result)
    if kind == "DINOV2Embedding":
        return _dinov2_embedding(layer, args[0])
    if isinstance(layer, layers.Conv2D) and 1 < layer.groups == layer.filters == args[0].shape[-1]:
        return _depthwise(layer, args[0])
    slides = isinstance(layer, layers.Conv2D | layers.MaxPooling2D)
    if pads_like_torch and slides and layer.padding == "same" and layer.strides[0] > 1:
        return _padded_evenly(layer, args[0])
    return layer(*args, **kwargs)


def _padded_evenly(layer: keras.Layer, x: KerasTensor) -> KerasTensor:
    """With a stride, "same" pads one side more than the other, which shifts what PyTorch weights see."""
    window = layer.kernel_size if isinstance(layer, layers.Conv2D) else layer.pool_size
    unpadded = blank_copy(layer, padding="valid")
    y = unpadded(layers.ZeroPadding2D(window[0] // 2, name=f"{layer.name}_pad")(x))
    copy_weights(layer, unpadded)
    return y


def _depthwise(layer: layers.Conv2D, x: KerasTensor) -> KerasTensor:
    """TensorFlow sends each grouped convolution through XLA, which is far slower on a CPU."""
    shared = ("kernel_size", "strides", "padding", "dilation_rate", "activation", "use_bias", "name")
    depthwise = layers.DepthwiseConv2D(**{key: getattr(layer, key) for key in shared})
    y = depthwise(x)
    kernel, *bias = layer.get_weights()
    depthwise.set_weights([kernel.swapaxes(2, 3), *bias])
    return y


def _dinov2_embedding(layer: keras.Layer, x: KerasTensor) -> KerasTensor:
    """The embedding for this image size, with positions resampled as DINOv2 itself does.

    The positions stay fixed at every freeze ratio, because KerasHub's layer can lose trained ones on saving.
    """
    shape = x.shape[1:3]
    resized = blank_copy(layer, image_shape=shape, position_embedding_shape=shape, trainable=False)
    tokens = resized(x)
    positions = keras.ops.convert_to_numpy(layer.position_embeddings)[0]
    old, new = round((len(positions) - 1) ** 0.5), shape[0] // layer.patch_size
    grid = positions[1:].reshape(old, old, -1)
    if layer.antialias_in_interpolation:
        grid = keras.ops.convert_to_numpy(keras.ops.image.resize(grid, (new, new), "bicubic", antialias=True))
    else:
        resample = _torch_bicubic(old, new)
        grid = np.einsum("ay,bx,yxc->abc", resample, resample, grid, optimize=True)
    positions = np.concatenate([positions[:1], grid.reshape(new * new, -1)])[None]
    for source, target in zip(layer.weights, resized.weights, strict=True):
        target.assign(positions if source.name.endswith("position_embeddings") else source.value)
    return tokens


def _torch_bicubic(old: int, new: int) -> np.ndarray:
    """(new, old) weights of cubic convolution with PyTorch's a = -0.75; Keras resizes with a = -0.5."""
    a = -0.75
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
