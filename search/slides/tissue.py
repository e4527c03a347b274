"""Where the tissue is, and in which order to visit it."""

import cv2
import numpy as np

CHROMA_LIMITS = (10, 25)
"""Otsu's method splits any picture in two, even bare glass or solid tissue; its threshold is held to this."""
GAP_MICRONS = 60
"""Fat cells and small glands are holes up to about this wide, and belong to the tissue."""
GOLDEN_RATIO = (1 + 5**0.5) / 2


def tissue_mask(thumbnail: np.ndarray, mpp: float) -> np.ndarray:
    """uint8 (height, width), 255 on tissue: what has colour, where glass, dust and shadows are grey."""
    red, green, blue = cv2.split(cv2.blur(thumbnail, (3, 3)))
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    otsu, _ = cv2.threshold(chroma, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    _, mask = cv2.threshold(chroma, float(np.clip(otsu, *CHROMA_LIMITS)), 255, cv2.THRESH_BINARY)
    width = round(GAP_MICRONS / mpp) | 1
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((width, width), np.uint8))


def spread_order(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An order of grid cells in which the first n, for every n, cover the cells' area evenly."""
    # Neighbours stay close along a Z-order curve, and multiples of the golden ratio step evenly along it.
    place = np.zeros(len(rows), np.int64)
    for bit in range(24):
        place |= (rows >> bit & 1) << (2 * bit + 1) | (columns >> bit & 1) << (2 * bit)
    turn = (np.arange(1, len(rows) + 1) * GOLDEN_RATIO) % 1
    return np.argsort(place)[np.argsort(turn)]
