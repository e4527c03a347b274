"""LazySlide: SLIDE OUT TILE_SIZE. Tiles of the full resolution, written by a thread for each core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import lazyslide
from wsidata import open_wsi

out, size = Path(sys.argv[2]), int(sys.argv[3])
out.mkdir()
slide = open_wsi(sys.argv[1], reader="openslide")
lazyslide.pp.find_tissues(slide)
lazyslide.pp.tile_tissues(slide, size, background_fraction=0.5)


def write(corner):
    x, y = corner
    tile = slide.reader.get_region(x, y, size, size, level=0)
    cv2.imwrite(str(out / f"{x}_{y}.png"), cv2.cvtColor(tile, cv2.COLOR_RGB2BGR))


with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(write, slide["tiles"].bounds[["minx", "miny"]].to_numpy(int).tolist()))
