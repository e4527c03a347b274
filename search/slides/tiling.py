"""`search tile`: slides to a folder of tiles that is valid `--data`."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from search.errors import InputError, some
from search.slides.files import SlideFiles, group, is_slide
from search.slides.folder import RECORD, TILE_NAME, Place, Tiled, read_record, remove_tiles, tile_each
from search.space.tiles import TileSettings
from search.storage import write_csv, write_json
from search.walking import OVERVIEWS, walk

TABLE = "tiles.csv"
COLUMNS = ("tile", "slide", "patient", "x", "y", "span")
FORMATS = "SVS, NDPI, MRXS, pyramidal TIFF or DICOM slides"


@dataclass(frozen=True)
class Tiling:
    out: Path
    slides: list[Tiled]
    skipped: dict[Path, str]
    """Folders and links that could not be entered, and why."""

    @property
    def tiles(self) -> int:
        return sum(len(slide.tiles) for slide in self.slides)

    def summary(self) -> str:
        """The outcome for a person, naming every slide that gave no tiles."""
        failed = [f"No tiles from {slide.slide}: {slide.problem}" for slide in self.slides if slide.problem]
        skipped = [f"Skipped {path}: {reason}" for path, reason in self.skipped.items()]
        done = len(self.slides) - len(failed)
        total = f"{self.tiles:,} tiles from {done:,} of {len(self.slides):,} slides in {self.out}"
        return "\n".join(
            [
                *skipped,
                *failed,
                total,
                f"Coordinates: {self.out / TABLE}",
                f"Overviews: {self.out / OVERVIEWS}",
            ]
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "out": str(self.out),
            "table": str(self.out / TABLE),
            "tiles": self.tiles,
            "slides": [
                {
                    "path": str(one.slide),
                    "cells": one.counts,
                    "overview": str(one.overview),
                    "reused": one.reused,
                }
                for one in self.slides
                if one.tiles
            ],
            "excluded": [
                *({"path": str(path), "reason": reason} for path, reason in self.skipped.items()),
                *({"path": str(one.slide), "reason": one.problem} for one in self.slides if one.problem),
            ],
        }


def tile_slides(
    slides: Sequence[Path],
    out: Path,
    settings: TileSettings,
    say: Callable[[str], None] = lambda _: None,
) -> Tiling:
    """Tile slide files, and the slides in folders, into `out`, mirroring what lies below their common folder.

    Slides that are finished with these settings are skipped. One that cannot be tiled is reported in the
    result while the others go on; InputError is raised if none gives a tile.
    """
    root, found, skipped = _find(slides)
    _check_out(out, found)
    places = _places(found, root, out)
    results = []
    for tiled in tile_each(found, settings, lambda slide, _: places[slide.path]):
        if tiled.overview is None:
            _discard(places[tiled.slide])
        results.append(tiled)
        say(f"[{len(results)}/{len(found)}] {tiled.summary()}")
    write_csv(out / TABLE, _rows(out))
    if not any(tiled.tiles for tiled in results):
        raise InputError("\n".join(["No slide gave a tile.", *(tiled.summary() for tiled in results)]))
    return Tiling(out, results, skipped)


def _find(paths: Sequence[Path]) -> tuple[Path, list[SlideFiles], dict[Path, str]]:
    """The deepest folder that holds all the paths, their slides, and what could not be entered."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"No such file or folder: {some(missing)}.")
    # Links stay as they are: a link's own name and folder are the ones that carry the label.
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    files: list[Path] = []
    skipped: dict[Path, str] = {}
    for path in absolute:
        files += filter(is_slide, walk(path, skipped.__setitem__)) if path.is_dir() else [path]
    if not any(map(is_slide, files)):
        causes = f" Skipped: {some(f'{path} ({why})' for path, why in skipped.items())}." if skipped else ""
        raise InputError(
            f"No whole slides in {some(paths)}. Give {FORMATS}; plain images need no tiling.{causes}"
        )
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in absolute])
    return Path(root), group(files), skipped


def _check_out(out: Path, slides: list[SlideFiles]) -> None:
    if any(slide.path.parent.resolve().is_relative_to(out.resolve()) for slide in slides):
        raise InputError(f"{out} holds the slides themselves. Give --out a folder of its own.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        if (out / TABLE).exists():
            with (out / TABLE).open(encoding="utf-8-sig", errors="replace") as table:
                if table.readline().strip() != ",".join(COLUMNS):
                    raise InputError(f"{out / TABLE} is not our table of tiles. Move it, or change --out.")
    except OSError as error:
        raise InputError(f"Cannot use {out} as the folder for tiles: {error.strerror}.") from None


def _places(slides: list[SlideFiles], root: Path, out: Path) -> dict[Path, Place]:
    """A folder for each slide. Where its stem is taken, in this run or an earlier one, `stem~2` is next."""
    places = {}
    # Some file systems ignore case, and tiles get copied to them.
    taken = {str(out / OVERVIEWS).casefold()}
    for slide in slides:
        relative = slide.path.parent.relative_to(root)
        for number in itertools.count(1):
            name = slide.path.stem.lstrip(".") + (f"~{number}" if number > 1 else "")
            folder = out / relative / name
            if str(folder).casefold() not in taken and _is_free_for(slide, folder):
                break
        taken.add(str(folder).casefold())
        places[slide.path] = Place(folder, name, out / OVERVIEWS / relative / f"{name}.jpg")
    return places


def _is_free_for(slide: SlideFiles, folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    if record := read_record(folder):
        owner = Path(record.source)
        if owner.exists():
            return any(part.exists() and owner.samefile(part) for part in slide.parts)
        moved = all(map(Path.exists, slide.parts)) and record.stamp == slide.stamp()
        return moved or owner == slide.path
    return (folder / RECORD).exists() or not any(TILE_NAME.fullmatch(path.name) for path in folder.iterdir())


def _discard(place: Place) -> None:
    """Tiles from earlier settings must not stay among the others when their slide fails with the new ones."""
    if record := read_record(place.folder):
        write_json(place.folder / RECORD, asdict(replace(record, key=None, corners=[], counts={})))
        remove_tiles(place.folder, place.name)
        place.overview.unlink(missing_ok=True)


def _rows(out: Path) -> Iterator[Sequence[object]]:
    """One for every tile in the folder, those of earlier runs included."""
    yield COLUMNS
    for folder in sorted(path.parent for path in out.rglob(RECORD)):
        if record := read_record(folder):
            for x, y in record.corners:
                tile = (folder / record.tile_name(x, y)).relative_to(out).as_posix()
                yield tile, record.name, record.patient or "", x, y, record.span
