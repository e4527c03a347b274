"""Pixels and scale of an open slide, in bounded memory. Coordinates are level-0 pixels."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import openslide
from PIL import Image

from search.slides.crew import each
from search.slides.scale import number, objective_mpp, stated_mpp
from search.walking import companion_folder

BLOCK = 2048
"""About the longest side that is decoded at once."""
LEVEL_TOLERANCE = 1.1
"""A level this much coarser than asked still serves: scanners' 20× runs from 0.45 to 0.55 µm/px."""


class UnusableSlide(Exception):
    """The message gives the cause and what to do, and names no file."""


class Scan:
    """The scanned area starts at (`left`, `top`): an MRXS slide is mostly empty around it."""

    def __init__(self, slide: openslide.OpenSlide) -> None:
        self._slide = slide
        self.left = max(0, int(number(slide.properties, "openslide.bounds-x")))
        self.top = max(0, int(number(slide.properties, "openslide.bounds-y")))
        self.width = int(number(slide.properties, "openslide.bounds-width")) or slide.dimensions[0]
        self.height = int(number(slide.properties, "openslide.bounds-height")) or slide.dimensions[1]

    def mpp(self, fallback: float | None) -> float:
        """µm/px at level 0: as the slide states it, else the fallback, else from the objective's power."""
        properties = self._slide.properties
        if mpp := stated_mpp(properties) or fallback or objective_mpp(properties):
            return mpp
        raise UnusableSlide(
            "the slide states no µm/px; give it with --set tiles.fallback_mpp=0.5 (a 20× scan; 0.25 for 40×)"
        )

    def level_for(self, shrink: float) -> int:
        """The coarsest level that has the detail for shrinking level 0 by this factor."""
        return self._slide.get_best_level_for_downsample(shrink * LEVEL_TOLERANCE)

    def cheap_shrink(self, shrink: float) -> float:
        """The factor of a level up to twice as coarse, which spares decoding a finer one; else `shrink`."""
        levels = self._slide.level_downsamples
        return min((level for level in levels if shrink <= level <= 2 * shrink), default=max(1.0, shrink))

    def read(
        self, x: int, y: int, shrink: float, width: int, height: int, crew: Executor | None = None
    ) -> np.ndarray:
        """uint8 RGB (height, width, 3), each pixel covering `shrink` level-0 pixels a side from (x, y)."""
        level = self.level_for(shrink)
        ratio = shrink / self._slide.level_downsamples[level]
        step = max(1, int(BLOCK / ratio))
        pixels = np.empty((height, width, 3), np.uint8)

        def fill(start: tuple[int, int]) -> None:
            row, column = start
            part = pixels[row : row + step, column : column + step]
            size = (part.shape[1], part.shape[0])
            corner = (x + round(column * shrink), y + round(row * shrink))
            extent = (max(1, round(size[0] * ratio)), max(1, round(size[1] * ratio)))
            region = _on_glass(self._slide.read_region(corner, level, extent))
            part[:] = cv2.resize(region, size, interpolation=cv2.INTER_AREA if ratio > 1 else cv2.INTER_CUBIC)

        each(crew, fill, list(itertools.product(range(0, height, step), range(0, width, step))))
        return pixels

    def thumbnail(self, shrink: float, crew: Executor | None = None) -> np.ndarray:
        """The whole scanned area."""
        width, height = (max(1, round(side / shrink)) for side in (self.width, self.height))
        return self.read(self.left, self.top, shrink, width, height, crew)


def _on_glass(region: Image.Image) -> np.ndarray:
    """What was not scanned comes back transparent, and is made white."""
    rgba = np.asarray(region)
    if cv2.extractChannel(rgba, 3).min() == 255:
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    flat = Image.new("RGB", region.size, "white")
    flat.paste(region, mask=region)
    return np.asarray(flat)


@contextmanager
def open_scan(path: Path) -> Iterator[Scan]:
    """Damage that shows inside the block, as well as on opening, raises UnusableSlide."""
    if not path.is_file():
        raise UnusableSlide("the file is missing")
    companion = companion_folder(path)
    if companion and not companion.is_dir():
        raise UnusableSlide("an MRXS slide needs its folder of the same name beside it")
    try:
        with openslide.OpenSlide(path) as slide:
            yield Scan(slide)
    except openslide.OpenSlideUnsupportedFormatError:
        raise UnusableSlide(
            "not a slide that OpenSlide reads: damaged, incomplete or another format"
        ) from None
    except openslide.OpenSlideError as error:
        cause = str(error).replace(str(path), "the file")
        raise UnusableSlide(f"damaged or unsupported slide (OpenSlide: {cause})") from None
