"""Random changes to a batch of images that leave the diagnosis alone.

They are drawn on the processor and applied by Keras's operations, so on the GPU where there is one.
"""

from typing import Any

import numpy as np
from keras import ops

from search.inference.poses import posed
from search.space.recipe import Augmentation
from search_models import kernels

Batch = Any
"""A NumPy array, or a tensor of the back end."""

# The optical density of haematoxylin and eosin in red, green and blue (Ruifrok and Johnston, 2001).
_H_AND_E = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STAINS = np.vstack([_H_AND_E, np.cross(*_H_AND_E)])
UNMIX = np.linalg.inv(STAINS)


def augment(images: Batch, settings: Augmentation, rng: np.random.Generator) -> Batch:
    """(n, size, size, 3) float32 pixels in 0-255."""
    count, size = images.shape[:2]
    draws = {}
    if settings.warp:
        draws["warps"] = _warps(rng.uniform(-1, 1, (4, count)) * settings.warp, size)
    if settings.stain_jitter:
        draws["mixing"] = (UNMIX * (1 + rng.uniform(-1, 1, (count, 1, 3)) * settings.stain_jitter)) @ STAINS
    if settings.contrast_jitter:
        draws["contrast"] = rng.uniform(-1, 1, (2, count, 1, 1, 1)) * settings.contrast_jitter
    poses = rng.choice(settings.allowed_poses, count).astype(np.int32)
    return _apply(images, poses, {name: draw.astype(np.float32) for name, draw in draws.items()})


def in_pose(images: Batch, pose: int) -> Batch:
    return _apply(images, np.full(images.shape[0], pose, np.int32), {}) if pose else images


@kernels.traced
def _apply(images: Batch, poses: Batch, draws: dict[str, Batch]) -> Batch:
    count, size = images.shape[:2]
    if "warps" in draws:
        images = ops.image.affine_transform(images, draws["warps"], fill_mode="reflect")
    places = np.arange(size * size, dtype=np.int32).reshape(size, size, 1)
    sources = ops.take(np.stack([posed(places, pose).ravel() for pose in range(8)]), poses, axis=0)
    starts = np.arange(count, dtype=np.int32)[:, None] * size * size
    pixels = ops.take(ops.reshape(images, (-1, 3)), sources + starts, axis=0)
    if "mixing" in draws:  # this scales the amount of each stain; glass holds none, so it stays white
        pixels = 256 * ops.exp(ops.matmul(ops.log((pixels + 1) / 256), draws["mixing"])) - 1
    images = ops.reshape(pixels, (count, size, size, 3))
    if "contrast" in draws:
        images = images * (1 + draws["contrast"][0]) + 64 * draws["contrast"][1]
    return ops.clip(images, 0, 255)


def _warps(draws: np.ndarray, size: int) -> np.ndarray:
    """For each image, the projective map from a place in the result to its source."""
    tilt, zoom, across, down = draws
    cos, sin = (wave(tilt * np.pi / 2) / (1 + zoom / 2) for wave in (np.cos, np.sin))
    middle = (size - 1) / 2
    x, y = middle * (1 + across - cos + sin), middle * (1 + down - sin - cos)
    return np.stack([cos, -sin, x, sin, cos, y, 0 * x, 0 * x], axis=1)
