"""Recognising pen ink, folds and blur in a tile of H&E-stained tissue. Tiles are uint8 RGB."""

from typing import Literal

import cv2
import numpy as np

from search.space.tiles import TileSettings

Artefact = Literal["ink", "fold", "blur"]

MAX_INK = 0.02
MAX_FOLD = 0.04
MIN_SHARPNESS = 0.35

# Nuclei and red cells can be as dark as a fold or as red as ink, but only over a few microns.
INK_WIDTH_MICRONS = 15
FOLD_WIDTH_MICRONS = 10
FOLD_LENGTH_MICRONS = 60
FOLD_GREYS = (55, 85)
SOLID = 0.9
"""The share of a square that must be marked."""
_SCARLET_ABOVE = (1.7 * np.arange(256) + 10).clip(max=255).astype(np.uint8)
"""For each level of green, the level of red."""


def artefact(tile: np.ndarray, settings: TileSettings) -> Artefact | None:
    """Why the tile is unfit, among the checks that are switched on."""
    if settings.drop_ink and ink_share(tile, settings.mpp) > MAX_INK:
        return "ink"
    if settings.drop_folds and fold_share(tile, settings.mpp) > MAX_FOLD:
        return "fold"
    if settings.drop_blur and sharpness(tile) < MIN_SHARPNESS:
        return "blur"
    return None


def ink_share(tile: np.ndarray, mpp: float) -> float:
    """The share of the tile under solid colour that neither stain gives."""
    red, green, blue = cv2.split(cv2.blur(tile, (3, 3)))
    over = cv2.subtract  # It stops at zero.
    # Both stains absorb green most and let some blue through, so tissue lies between purple and pink.
    green_or_blue = (over(green, red) > 15) | ((green > red) & (over(blue, red) > 70))
    scarlet = (red > cv2.LUT(green, _SCARLET_ABOVE)) & (over(red, blue) > 50) & (over(blue, green) < 35)
    black = np.maximum(np.maximum(red, green), blue) < 45
    return _solid_share(green_or_blue | scarlet | black, INK_WIDTH_MICRONS / mpp)


def fold_share(tile: np.ndarray, mpp: float) -> float:
    """The share of the tile in long patches that absorb as much as several layers of its tissue."""
    grey = cv2.blur(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), (5, 5))
    # Most tiles have no patch that is dark enough by any standard.
    if not _cores(grey < FOLD_GREYS[1], FOLD_WIDTH_MICRONS / mpp).any():
        return 0.0
    stained = grey[grey < 220]
    # Layers multiply transmittance. The limits keep pale tissue from making its nuclei look like folds,
    # and a fold that fills the tile from setting its own standard.
    one_layer = float(np.median(stained)) / 255
    dark = grey < np.clip(255 * one_layer**2, *FOLD_GREYS)
    return _solid_share(dark, FOLD_WIDTH_MICRONS / mpp, FOLD_LENGTH_MICRONS / mpp)


def sharpness(tile: np.ndarray) -> float:
    """Curvature over slope of the brightness: about one over the width of edges, whatever their contrast."""
    # Sensor noise and JPEG blocks are sharp even where the tissue is not.
    grey = cv2.GaussianBlur(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    steps = [np.diff(grey, axis=axis) for axis in (0, 1)]
    slope = sum(map(_mean_square, steps))
    curvature = sum(_mean_square(np.diff(step, axis=axis)) for axis, step in enumerate(steps))
    return (curvature / (slope + 0.1)) ** 0.5


def _mean_square(values: np.ndarray) -> float:
    return cv2.norm(values, cv2.NORM_L2SQR) / values.size


def _odd(width: float) -> int:
    return max(3, round(width)) | 1


def _cores(marked: np.ndarray, least_width: float) -> np.ndarray:
    """The centres of solid squares of this width."""
    width = _odd(least_width)
    if np.count_nonzero(marked) <= SOLID * width**2:
        return np.zeros_like(marked)
    counts = cv2.boxFilter(
        marked.view(np.uint8), cv2.CV_32S, (width, width), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    return counts > int(SOLID * width**2)


def _solid_share(marked: np.ndarray, least_width: float, least_length: float = 0) -> float:
    """The share of pixels in solid marked patches of at least these sizes, in pixels."""
    if not (cores := _cores(marked, least_width)).any():
        return 0.0
    patches = cv2.dilate(cores.view(np.uint8), np.ones((_odd(least_width),) * 2, np.uint8))
    boxes = cv2.connectedComponentsWithStats(patches)[2][1:]
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return float(boxes[lengths >= least_length, cv2.CC_STAT_AREA].sum() / marked.size)
