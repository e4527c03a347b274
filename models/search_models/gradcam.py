"""Grad-CAM (Selvaraju et al., ICCV 2017): where in an image the evidence for a class lies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isqrt
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from search_models.graph import Step, inlined, replay, steps_between

_BATCH = 16


def gradcam(network: keras.Model, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Heat maps (n, s, s) in 0..1 for uint8 `images` (n, s, s, 3) and one class index an image.

    The evidence is read from the last feature maps or patch tokens; where a head pools several stages, their
    maps are summed. A map is 0 up to the image's mean evidence, and 1 where the evidence is strongest.
    """
    pixels = keras.Input(images.shape[1:])
    output = keras.tree.flatten(inlined(network, pixels))[0]
    classes = np.asarray(classes, dtype=int)
    count = max(2, output.shape[-1])
    if classes.shape != images.shape[:1] or ((classes < 0) | (classes >= count)).any():
        raise ValueError(
            f"Give each of the {len(images)} images a class from 0 to {count - 1}; got {classes}."
        )
    steps = steps_between(pixels, output)
    readers = _readers_of_last_maps(steps)
    if not readers:
        raise ValueError(f"{network.name} has no feature map to explain.")
    heat = np.zeros(images.shape[:3], "float32")
    for start in range(0, len(images), _BATCH):
        batch = slice(start, start + _BATCH)
        for features, gradients in _features_and_gradients(steps, readers, images[batch], classes[batch]):
            features, gradients = _as_grid(features), _as_grid(gradients)
            evidence = np.einsum("nhwc,nc->nhw", features, gradients.mean(axis=(1, 2)))
            # Times the area, which the mean gradient divides by, so that stages add up as the score does.
            evidence *= evidence[0].size
            heat[batch] += ops.convert_to_numpy(ops.image.resize(evidence[..., None], images.shape[1:3]))[
                ..., 0
            ]
    # Standardised or signed features shift a whole map by a constant, which can blank it or flood it.
    heat = (heat - heat.mean(axis=(1, 2), keepdims=True)).clip(min=0)
    return heat / heat.max(axis=(1, 2), keepdims=True).clip(min=np.finfo("float32").tiny)


def _readers_of_last_maps(steps: Sequence[Step]) -> dict[Step, list[KerasTensor]]:
    """The steps after which no position is left, with the maps they read. Gates lead back to a map."""
    maps: set[int] = set()
    for step in steps:
        maps.update(id(tensor) for tensor in step.outputs if _is_map(tensor, step, maps))
    leads_to_map = set(maps)
    readers = {}
    for step in reversed(steps):
        if any(id(tensor) in leads_to_map for tensor in step.outputs):
            leads_to_map.update(map(id, step.inputs))
        elif read := [tensor for tensor in step.inputs if id(tensor) in maps]:
            readers[step] = read
    return readers


def _is_map(tensor: KerasTensor, step: Step, maps: set[int]) -> bool:
    if tensor.ndim == 4:
        return min(tensor.shape[1:3]) > 1
    if tensor.ndim != 3 or tensor.shape[1] < 4:
        return False
    # Tokens come from a layer that embeds patches, or from other tokens. Rows of a map are not tokens.
    source = step.inputs[0]
    return id(source) in maps and (source.ndim == 3 or bool(getattr(step.operation, "weights", None)))


def _as_grid(x: np.ndarray) -> np.ndarray:
    """Patch tokens come after the class and register tokens."""
    if x.ndim == 4:
        return x
    side = isqrt(x.shape[1])
    return x[:, -side * side :].reshape(len(x), side, side, -1)


def _features_and_gradients(
    steps: Sequence[Step], readers: dict[Step, list[KerasTensor]], images: np.ndarray, classes: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each gradient passes through one reader alone, so a stage is not counted again through later ones."""
    head = list(readers)[::-1]
    for step in steps:
        produced = {id(tensor) for earlier in head for tensor in earlier.outputs}
        if step not in readers and any(id(tensor) in produced for tensor in step.inputs):
            head.append(step)
    body = [step for step in steps if step not in head]
    head = [step for step in steps if step in head]
    head[-1] = replace(head[-1], operation=_before_activation(head[-1].operation))
    values = replay(body, {id(steps[0].inputs[0]): ops.convert_to_tensor(images, "float32")})
    maps = list({id(tensor) for read in readers.values() for tensor in read})

    def margin(features: Sequence[Any]) -> Any:
        scores = replay(head, values | dict(zip(maps, features, strict=True)))[id(head[-1].outputs[0])]
        scores = ops.reshape(ops.cast(scores, "float32"), (len(images), -1))
        count = scores.shape[1]
        # Against the other classes: a softmax ignores whatever raises all scores alike.
        contrast = np.eye(count)[classes] - 1 / count if count > 1 else 2.0 * classes[:, None] - 1
        return ops.sum(scores * contrast.astype("float32"))

    features = [values[key] for key in maps]
    return [
        (ops.convert_to_numpy(ops.cast(x, "float32")), ops.convert_to_numpy(ops.cast(gradient, "float32")))
        for x, gradient in zip(features, _gradients(margin, features), strict=True)
    ]


def _before_activation(last: Any) -> Callable[..., Any]:
    """The gradient of a probability vanishes just where the network is sure."""
    if isinstance(last, layers.Softmax | layers.Activation):
        return lambda x, **_: x
    if isinstance(last, layers.Dense):
        return lambda x, **_: ops.matmul(ops.cast(x, "float32"), ops.cast(last.kernel, "float32"))
    return last


def _gradients(function: Callable[[Sequence[Any]], Any], tensors: list[Any]) -> list[Any]:
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(function)(tensors)
    import tensorflow as tf

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(tensors)
        result = function(tensors)
    return tape.gradient(result, tensors, unconnected_gradients="zero")
