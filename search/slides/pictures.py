"""Coloured cells over a slide's thumbnail, with a legend."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from search.slides.cutting import Grid, Verdict

Colour = tuple[int, int, int]
Cell = tuple[float, float, Colour]
"""Left and top in the picture's pixels, and the fill."""

LINE = 26
MARGIN = 12
OVERVIEW_SIDE = 1600

# Okabe and Ito's colours stay distinct for colour-blind readers.
COLOURS: dict[Verdict, Colour] = {
    Verdict.KEPT: (0, 158, 115),
    Verdict.LITTLE_TISSUE: (190, 190, 190),
    Verdict.INK: (0, 114, 178),
    Verdict.FOLD: (213, 94, 0),
    Verdict.BLUR: (240, 228, 66),
    Verdict.OVER_THE_CAP: (86, 180, 233),
}


def overview(grid: Grid, title: str) -> Image.Image:
    """What was kept, what was dropped, and why."""
    picture = Image.fromarray(grid.thumbnail)
    picture.thumbnail((OVERVIEW_SIDE, OVERVIEW_SIDE))
    side = grid.span / grid.shrink * picture.width / grid.thumbnail.shape[1]
    counts = grid.counts()
    for verdict, colour in COLOURS.items():
        cells = ((column * side, row * side, colour) for row, column in np.argwhere(grid.verdicts == verdict))
        judged = verdict not in (Verdict.LITTLE_TISSUE, Verdict.OVER_THE_CAP)
        dropped = judged and verdict != Verdict.KEPT
        paint(picture, cells, side, opacity=0.4 if dropped else 0.2, outline=judged)
    entries = [
        (colour, f"{verdict.words}: {counts.get(verdict.words, 0):,}") for verdict, colour in COLOURS.items()
    ]
    return with_legend(picture, title, entries)


def paint(picture: Image.Image, cells: Iterable[Cell], side: float, opacity: float, outline: bool) -> None:
    """Tint square cells of an RGB picture in place."""
    draw = ImageDraw.Draw(picture, "RGBA")
    for x, y, colour in cells:
        left, top = round(x), round(y)
        box = (left, top, max(left, round(x + side) - 1), max(top, round(y + side) - 1))
        draw.rectangle(box, (*colour, round(255 * opacity)), colour if outline else None, width=2)


def with_legend(picture: Image.Image, title: str, entries: Sequence[tuple[Colour, str]]) -> Image.Image:
    """The picture under a title, with a column of swatches on its right."""
    font = ImageFont.load_default(16)
    left, top = picture.width + MARGIN, LINE + MARGIN
    width = max(
        left + LINE + max(font.getlength(text) for _, text in entries), MARGIN + font.getlength(title)
    )
    page = Image.new("RGB", (int(width) + MARGIN, top + max(picture.height, LINE * len(entries))), "white")
    page.paste(picture, (0, top))
    draw = ImageDraw.Draw(page)
    draw.text((MARGIN, MARGIN), title, "black", font)
    for index, (colour, text) in enumerate(entries):
        y = top + index * LINE
        draw.rectangle((left, y, left + 18, y + 18), colour)
        draw.text((left + LINE, y), text, "black", font)
    return page
