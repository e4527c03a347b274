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
from search_models.pretrained.tokens import embed_patches, patch_size_of

KEPT_BACKBONES = 6

# KerasHub layers that hide a chain of blocks or a convolution with a faster form, or have a broken config.
_OPENED = frozenset(
    {
        "DINOV2Encoder",
        "ViTEncoder",
        "ViTEncoderBlock",
        "MLP",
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
        steps = steps_between(pixels, features)
        return steps if all(map(_can_be_copied, steps)) else steps_between(pixels, backbone(x))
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

    options = {}
    if preset.read().get("model_type") == "vit":  # The converter leaves this at KerasHub's own default.
        options["layer_norm_epsilon"] = preset.read().get("layer_norm_eps", 1e-12)
    with redirect_stdout(StringIO()):  # One converter prints a line for each weight.
        backbone = keras_hub.models.Backbone.from_preset(str(preset.folder), **options)
    if [tensor.ndim for tensor in backbone.inputs] != [4]:
        raise ValueError(f"a {type(backbone).__name__} does not take images alone")
    return backbone


def _can_be_copied(step: Step) -> bool:
    """Some KerasHub layers cannot be rebuilt from their config. Their backbone can, as a single block."""
    if type(step.operation).__module__.startswith("keras."):
        return True
    try:
        blank_copy(step.operation)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True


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
    for patch_size in filter(None, map(patch_size_of, backbone.layers)):
        return max(1, round(image_size / patch_size)) * patch_size
    return backbone.inputs[0].shape[1] or image_size


def _apply(pads_like_torch: bool, layer: Any, *args: Any, **kwargs: Any) -> Any:
    if type(layer).__name__ in _OPENED:
        x = keras.Input(args[0].shape[1:], dtype=args[0].dtype)
        result = layer.call(x)
        steps = steps_between(x, keras.tree.flatten(result)[0])
        values = replay(steps, {id(x): args[0]}, partial(_apply, pads_like_torch))
        return keras.tree.map_structure(lambda tensor: values[id(tensor)], result)
    if patch_size_of(layer):
        return embed_patches(layer, args[0])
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
