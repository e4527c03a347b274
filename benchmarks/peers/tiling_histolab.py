"""histolab: SLIDE OUT TILE_SIZE. Tiles of the full resolution, from all of the slide's tissue."""

import sys

from histolab.masks import TissueMask
from histolab.slide import Slide
from histolab.tiler import GridTiler

size = int(sys.argv[3])
tiler = GridTiler((size, size), level=0, tissue_percent=50)
tiler.extract(Slide(sys.argv[1], sys.argv[2]), TissueMask(), log_level="ERROR")
