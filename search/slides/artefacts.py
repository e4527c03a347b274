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
    red, green, blue = np.moveaxis(cv2.blur(tile, (3, 3)).astype(np.int16), -1, 0)
    # Both stains absorb green most and let some blue through, so tissue lies between purple and pink.
    green_or_blue = (green > red + 15) | ((green > red) & (blue > red + 70))
    scarlet = (red > 1.7 * green + 10) & (red > blue + 50) & (blue < green + 35)
    black = np.maximum(np.maximum(red, green), blue) < 45
    return _solid_share(green_or_blue | scarlet | black, INK_WIDTH_MICRONS / mpp)


def fold_share(tile: np.ndarray, mpp: float) -> float:
    """The share of the tile in long patches that absorb as much as several layers of its tissue."""
    grey = cv2.blur(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), (5, 5))
    stained = grey[grey < 220]
    if not stained.size:
        return 0.0
    # Layers multiply transmittance. The limits keep pale tissue from making its nuclei look like folds,
    # and a fold that fills the tile from setting its own standard.
    one_layer = float(np.median(stained)) / 255
    dark = grey < np.clip(255 * one_layer**2, 55, 85)
    return _solid_share(dark, FOLD_WIDTH_MICRONS / mpp, FOLD_LENGTH_MICRONS / mpp)


def sharpness(tile: np.ndarray) -> float:
    """Curvature over slope of the brightness: about one over the width of edges, whatever their contrast."""
    # Sensor noise and JPEG blocks are sharp even where the tissue is not.
    grey = cv2.GaussianBlur(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    slope = sum(float(np.square(np.diff(grey, axis=axis)).mean()) for axis in (0, 1))
    curvature = sum(float(np.square(np.diff(grey, n=2, axis=axis)).mean()) for axis in (0, 1))
    return (curvature / (slope + 0.1)) ** 0.5


def _solid_share(marked: np.ndarray, least_width: float, least_length: float = 0) -> float:
    """The share of pixels in solid marked patches of at least these sizes, in pixels."""
    width = max(3, round(least_width)) | 1
    cores = cv2.blur(marked.astype(np.float32), (width, width), borderType=cv2.BORDER_CONSTANT) > 0.9
    patches = cv2.dilate(cores.astype(np.uint8), np.ones((width, width), np.uint8))
    boxes = cv2.connectedComponentsWithStats(patches)[2][1:]
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return float(boxes[lengths >= least_length, cv2.CC_STAT_AREA].sum() / marked.size)
