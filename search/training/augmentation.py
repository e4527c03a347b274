"""Random changes to a batch of images that leave the diagnosis alone."""

import cv2
import numpy as np

from search.inference.poses import posed
from search.space.recipe import Augmentation

# The optical density of haematoxylin and eosin in red, green and blue (Ruifrok and Johnston, 2001).
_H_AND_E = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STAINS = np.vstack([_H_AND_E, np.cross(*_H_AND_E)])
UNMIX = np.linalg.inv(STAINS)


def augment(images: np.ndarray, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """(n, size, size, 3) float32 pixels in 0-255, changed in place and returned."""
    for image in images:
        warped = _warped(image, settings.warp, rng) if settings.warp else image
        image[...] = posed(warped, rng.choice(settings.allowed_poses))
    if settings.stain_jitter:
        _jitter_stains(images, settings.stain_jitter, rng)
    if settings.contrast_jitter:
        gain, shift = rng.uniform(-1, 1, (2, len(images), 1, 1, 1)) * settings.contrast_jitter
        images *= 1 + gain
        images += 64 * shift
    return images.clip(0, 255, out=images)


def _warped(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    size = len(image)
    tilt, zoom, *shift = rng.uniform(-1, 1, 4) * strength
    matrix = cv2.getRotationMatrix2D((size / 2, size / 2), 90 * tilt, 1 + zoom / 2)
    matrix[:, 2] += np.multiply(shift, size / 2)
    return cv2.warpAffine(image, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)


def _jitter_stains(images: np.ndarray, strength: float, rng: np.random.Generator) -> None:
    """Scale the amount of each stain. Glass holds none, so it stays white."""
    gains = 1 + rng.uniform(-strength, strength, (len(images), 1, 3))
    mixing = ((UNMIX * gains) @ STAINS).astype(np.float32)
    density = np.log((images.reshape(len(images), -1, 3) + 1) / 256)
    images[...] = (256 * np.exp(density @ mixing) - 1).reshape(images.shape)
