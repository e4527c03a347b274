"""Whole slides: one sample for each tile of clean tissue."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path

from search.data.samples import Excluded, Found, Reading, Sample
from search.slides.files import SlideFiles, group, is_slide
from search.slides.folder import Place, tile_each


def claims(path: Path) -> bool:
    return is_slide(path)


def read(files: list[Path], reading: Reading) -> Found:
    def place_of(slide: SlideFiles, key: str) -> Place:
        address = hashlib.sha256(os.fsencode(slide.path.absolute())).hexdigest()[:16]
        folder = reading.cache / "tiles" / f"{address}-{key}"
        return Place(folder, slide.path.stem, folder / "overview.jpg")

    slides = group(files)
    names = _names([slide.path for slide in slides])
    found = Found()
    for number, tiled in enumerate(tile_each(slides, reading.tiles, place_of), 1):
        if not tiled.reused:
            reading.say(f"Slide {number}/{len(slides)} {tiled.summary()}")
        if tiled.problem:
            found.excluded.append(Excluded(tiled.slide, tiled.problem))
        found.samples.extend(
            Sample(tile, tiled.slide, slide=names[tiled.slide], patient=tiled.patient, modality="SM")
            for tile in tiled.tiles
        )
    return found


def _names(paths: list[Path]) -> dict[Path, str]:
    """Each slide's stem; where several share one, their paths from the folder that holds them all."""
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[path.stem].append(path)
    names = {}
    for stem, namesakes in by_stem.items():
        root = os.path.commonpath([path.absolute().parent for path in namesakes])
        for path in namesakes:
            names[path] = path.absolute().relative_to(root).as_posix() if len(namesakes) > 1 else stem
    return names
