"""A model's probabilities for a slide's tiles, drawn over its thumbnail."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from search.errors import InputError
from search.slides.folder import TILE_NAME, read_record
from search.slides.pictures import Colour, paint, with_legend
from search.slides.scan import UnusableSlide, open_scan

SIDE = 1400
VIRIDIS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_VIRIDIS)[0, :, ::-1]


def probability_map(
    slide: Path,
    tiles: Sequence[Path],
    probabilities: np.ndarray,
    classes: Sequence[str],
) -> Image.Image:
    """Each tile coloured by its probability of the class with the highest mean, over the slide in grey.

    `tiles` are files that were cut from `slide`, still in their folder; `probabilities` is (tiles, classes).
    """
    if not tiles or probabilities.shape != (len(tiles), len(classes)):
        raise ValueError(
            f"expected probabilities of shape {len(tiles), len(classes)}, got {probabilities.shape}"
        )
    index = int(probabilities.mean(axis=0).argmax())
    record = read_record(tiles[0].parent)
    names = [match for tile in tiles if (match := TILE_NAME.fullmatch(tile.name))]
    if record is None or len(names) != len(tiles):
        raise InputError(f"{tiles[0].parent} is not a folder of tiles as they were cut from {slide.name}.")
    try:
        with open_scan(slide) as scan:
            shrink = max(scan.width, scan.height) / SIDE
            picture = Image.fromarray(scan.thumbnail(shrink)).convert("L").convert("RGB")
    except UnusableSlide as problem:
        raise InputError(f"{slide}: {problem}") from None

    shown = probabilities[:, index]
    cells = (
        ((int(name["x"]) - scan.left) / shrink, (int(name["y"]) - scan.top) / shrink, _colour(probability))
        for name, probability in zip(names, shown, strict=True)
    )
    paint(picture, cells, record.span / shrink, opacity=0.75, outline=False)
    title = (
        f"{slide.name}: probability of {classes[index]} (mean {shown.mean():.2f} over {len(tiles):,} tiles)"
    )
    return with_legend(picture, title, [(_colour(step), f"{step:.1f}") for step in np.linspace(1, 0, 11)])


def _colour(probability: float) -> Colour:
    red, green, blue = VIRIDIS[round(255 * float(np.clip(probability, 0, 1)))].tolist()
    return red, green, blue
