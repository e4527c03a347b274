"""One slide's folder of tiles, and the record that says what it holds and whether it is finished."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from search.errors import SearchError
from search.hardware import cores, memory_bytes
from search.slides.cutting import cut, tile_span
from search.slides.files import SlideFiles
from search.slides.pictures import overview
from search.slides.scan import Scan, UnusableSlide, open_scan
from search.space.tiles import TileSettings
from search.storage import atomic, read_json, write_json

RECORD = ".tiles.json"
TILE_NAME = re.compile(r"(?P<name>.+)__x(?P<x>\d+)_y(?P<y>\d+)\.\w+")
"""With any extension, since users convert tiles."""
METHOD = 1
"""Raise this when a change to the mask or the checks should cut finished slides again."""
MOST_WORKERS = 16
BYTES_A_WORKER = 2**30
PNG_OPTIONS = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)
"""Otherwise OpenCV's defaults, which are its fastest."""


@dataclass(frozen=True)
class Record:
    source: str
    stamp: str
    name: str
    """How the tiles' names start."""
    patient: str | None
    span: int
    """A tile's side in level-0 pixels."""
    key: str | None = None
    """None until every tile is written."""
    corners: list[list[int]] = field(default_factory=list)
    """Level-0 x and y of each tile."""
    counts: dict[str, int] = field(default_factory=dict)

    def tile_name(self, x: int, y: int) -> str:
        return f"{self.name}__x{x}_y{y}.png"


@dataclass(frozen=True)
class Place:
    """Where a slide's results go."""

    folder: Path
    name: str
    overview: Path


@dataclass(frozen=True)
class Tiled:
    """What became of one slide. It has tiles or a problem, never both."""

    slide: Path
    tiles: tuple[Path, ...] = ()
    problem: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """Grid cells by what became of them: kept, little tissue, ink, fold, blur, over the cap."""
    patient: str | None = None
    overview: Path | None = None
    reused: bool = False

    def summary(self) -> str:
        done = f"{_in_words(self.counts)}{' (already done)' if self.reused else ''}"
        return f"{self.slide.name}: {self.problem or done}"


def read_record(folder: Path) -> Record | None:
    try:
        return Record(**read_json(folder / RECORD))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def remove_tiles(folder: Path, name: str) -> None:
    """Delete one slide's tiles, and nothing else, from a folder that holds our record."""
    if (folder / RECORD).exists():
        for path in folder.iterdir():
            if (match := TILE_NAME.fullmatch(path.name)) and match["name"] == name and path.suffix == ".png":
                path.unlink()


def tile_each(
    slides: Sequence[SlideFiles],
    settings: TileSettings,
    place_of: Callable[[SlideFiles, str], Place],
) -> Iterator[Tiled]:
    """Tile slides side by side and yield them in order.

    `place_of` gets a slide and a key that changes with the slide's files and the settings that affect it.
    """

    def tile(slide: SlideFiles) -> Tiled:
        try:
            with open_scan(slide.path) as scan:
                key = _key(slide, scan, settings)
                return _tile(slide, scan, settings, key, place_of(slide, key), crew)
        except UnusableSlide as problem:
            return Tiled(slide.path, problem=str(problem))
        except OSError as error:
            raise SearchError(f"Cannot store the tiles of {slide.path}: {error}") from error

    # OpenSlide, OpenCV and Pillow release the interpreter lock, so threads fill the cores.
    workers = max(1, min(cores(), MOST_WORKERS, memory_bytes() // BYTES_A_WORKER))
    pool, crew = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
    try:
        yield from pool.map(tile, slides)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        crew.shutdown(cancel_futures=True)
        pool.shutdown()


def _key(slide: SlideFiles, scan: Scan, settings: TileSettings) -> str:
    # The span stands for fallback_mpp, so that supplying it for one slide does not cut the others again.
    rest = settings.model_dump_json(exclude={"magnification", "tile_mpp", "fallback_mpp"})
    recipe = (METHOD, slide.stamp(), tile_span(scan, settings), settings.mpp, rest)
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]


def _tile(
    slide: SlideFiles, scan: Scan, settings: TileSettings, key: str, place: Place, crew: Executor
) -> Tiled:
    place.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(place.folder / ".lock"):
        record = read_record(place.folder)
        reused = record is not None and record.key == key and _intact(record, place)
        if record is None or not reused:
            record = _write(slide, scan, settings, key, place, crew)
        elif (current := replace(record, source=str(slide.path.absolute()), patient=slide.patient)) != record:
            write_json(place.folder / RECORD, asdict(current))
    # The least recently used leave the cache first.
    with suppress(PermissionError):
        os.utime(place.folder)
    tiles = tuple(place.folder / record.tile_name(x, y) for x, y in record.corners)
    problem = None if tiles else _why_empty(record.counts)
    return Tiled(slide.path, tiles, problem, record.counts, slide.patient, place.overview, reused)


def _intact(record: Record, place: Place) -> bool:
    present = {path.name for path in place.folder.iterdir()}
    return place.overview.exists() and all(record.tile_name(x, y) in present for x, y in record.corners)


def _write(
    slide: SlideFiles, scan: Scan, settings: TileSettings, key: str, place: Place, crew: Executor
) -> Record:
    source = str(slide.path.absolute())
    record = Record(source, slide.stamp(), place.name, slide.patient, tile_span(scan, settings))
    # Written first, so that what an interrupted run leaves behind is known to be ours and unfinished.
    write_json(place.folder / RECORD, asdict(record))
    remove_tiles(place.folder, place.name)
    corners = []

    def keep(x: int, y: int, tile: np.ndarray) -> None:
        _, encoded = cv2.imencode(".png", cv2.cvtColor(tile, cv2.COLOR_RGB2BGR), PNG_OPTIONS)
        (place.folder / record.tile_name(x, y)).write_bytes(encoded.data)
        corners.append([x, y])

    try:
        grid = cut(scan, settings, keep, crew)
    except Exception:
        remove_tiles(place.folder, place.name)
        raise
    title = f"{slide.path.name}: tiles of {settings.tile_size} px at {settings.mpp:.3g} microns a pixel"
    with atomic(place.overview) as scratch:
        overview(grid, title).save(scratch, quality=90, subsampling=0)
    record = replace(record, key=key, corners=sorted(corners), counts=grid.counts())
    write_json(place.folder / RECORD, asdict(record))
    return record


def _why_empty(counts: dict[str, int]) -> str:
    switches = {"ink": "drop_ink", "fold": "drop_folds", "blur": "drop_blur"}
    if flaws := [flaw for flaw in switches if flaw in counts]:
        advice = " ".join(f"--set tiles.{switches[flaw]}=false" for flaw in flaws)
        return f"every tile of tissue was dropped for {' or '.join(flaws)}; to keep them: {advice}"
    return "no tile has enough tissue; lower tiles.min_tissue" if counts else "no stained tissue on the slide"


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
