"""Cutting one slide: a grid without overlap, a tissue mask, artefact checks and the cap."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from search.slides.artefacts import artefact
from search.slides.crew import each
from search.slides.scan import Scan, UnusableSlide
from search.slides.tissue import spread_order, tissue_mask
from search.space.tiles import TileSettings

MAX_ENLARGEMENT = 1.5
MASK_PIXELS_A_TILE = 16
MASK_SIDE_LIMITS = (1200, 4096)
RUN = 16
"""The most neighbours that one thread reads in turn, since they share the slide's own blocks."""


class Verdict(IntEnum):
    GLASS = 0
    KEPT = 1
    LITTLE_TISSUE = 2
    INK = 3
    FOLD = 4
    BLUR = 5
    OVER_THE_CAP = 6

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Grid:
    """What became of every cell. The thumbnail and the cells start at the same corner."""

    verdicts: np.ndarray
    """(rows, columns) of Verdict."""
    span: int
    """A cell's side in level-0 pixels."""
    thumbnail: np.ndarray
    shrink: float
    """Level-0 pixels to a thumbnail pixel."""

    def counts(self) -> dict[str, int]:
        """Cells by verdict, in words, without bare glass and without zeros."""
        totals = np.bincount(self.verdicts.ravel(), minlength=len(Verdict))
        return {verdict.words: int(totals[verdict]) for verdict in list(Verdict)[1:] if totals[verdict]}


def tile_span(scan: Scan, settings: TileSettings) -> int:
    """A tile's side in level-0 pixels. Raises UnusableSlide where no such tile can be cut."""
    mpp = scan.mpp(settings.fallback_mpp)
    if mpp > settings.mpp * MAX_ENLARGEMENT:
        raise UnusableSlide(
            f"scanned at {mpp:.2g} µm/px, too coarse for tiles at {settings.mpp:.2g}; "
            "lower tiles.magnification or raise tiles.tile_mpp"
        )
    span = round(settings.tile_size * settings.mpp / mpp)
    if span > min(scan.width, scan.height):
        raise UnusableSlide(
            f"the slide ({scan.width:,} × {scan.height:,} px) is smaller than one tile ({span:,} px); "
            "lower tiles.tile_size or raise tiles.magnification"
        )
    return span


def cut(
    scan: Scan, settings: TileSettings, keep: Callable[[int, int, np.ndarray], None], crew: Executor
) -> Grid:
    """Hand each good tile to `keep` with its level-0 x and y. No tile is read once the cap is reached.

    `keep` is called from the crew's threads, in any order.
    """
    span, size = tile_span(scan, settings), settings.tile_size
    longest = max(scan.width, scan.height)
    mask_side = float(np.clip(longest / span * MASK_PIXELS_A_TILE, *MASK_SIDE_LIMITS))
    shrink = scan.cheap_shrink(longest / mask_side)
    thumbnail = scan.thumbnail(shrink, crew)
    mask = tissue_mask(thumbnail, shrink * scan.mpp(settings.fallback_mpp))

    shape = (scan.height // span, scan.width // span)
    height, width = (max(1, round(cells * span / shrink)) for cells in shape)
    tissue = cv2.resize(mask[:height, :width], shape[::-1], interpolation=cv2.INTER_AREA) / 255
    verdicts = np.where(tissue > 0.05, Verdict.LITTLE_TISSUE, Verdict.GLASS).astype(np.uint8)
    rows, columns = np.nonzero(tissue >= settings.min_tissue)
    verdicts[rows, columns] = Verdict.OVER_THE_CAP

    # Without a cap to meet, reading row by row decodes each of the slide's own blocks least often.
    cap = settings.max_tiles or len(rows)
    order = spread_order(rows, columns) if len(rows) > cap else np.arange(len(rows))
    cells = list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))

    def judge(cell: tuple[int, int]) -> bool:
        x, y = scan.left + cell[1] * span, scan.top + cell[0] * span
        tile = scan.read(x, y, span / size, size, size)
        flaw = artefact(tile, settings)
        verdicts[cell] = Verdict[flaw.upper()] if flaw else Verdict.KEPT
        if not flaw:
            keep(x, y, tile)
        return not flaw

    # Each round reads only as many tiles as are still wanted, so the outcome is that of reading them in turn.
    read = kept = 0
    while wanted := cells[read : read + cap - kept]:
        kept += sum(each(crew, judge, wanted, run=min(RUN, len(wanted) // RUN + 1)))
        read += len(wanted)
    return Grid(verdicts, span, thumbnail, shrink)
