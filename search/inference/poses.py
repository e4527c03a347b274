"""The eight ways to lay a square image: 0 to 3 are quarter turns, and 4 to 7 those of its mirror image."""

import numpy as np


def posed(images: np.ndarray, pose: int) -> np.ndarray:
    """A view of (..., size, size, channels)."""
    return np.rot90(images[..., ::-1, :] if pose >= 4 else images, pose % 4, axes=(-3, -2))
