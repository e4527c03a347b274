import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile

from slide_files import GLASS, tissue

TILE_AND_REPORT = """
import sys, time
from pathlib import Path
from search.slides.tiling import tile_slides
from search.space.tiles import TileSettings
start = time.perf_counter()
result = tile_slides([Path(sys.argv[1])], Path(sys.argv[2]), TileSettings())
peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(result.tiles, int(peak_kb) // 1024, round(time.perf_counter() - start, 1))
"""


def write_huge_slide(path, shrinks, side=40_000):
    """A disc of tissue on glass, from two blocks that are compressed once."""
    stained = zlib.compress(np.tile(tissue(64, 64, tumour=True), (4, 4, 1)).tobytes())
    glass = zlib.compress(np.full((256, 256, 3), GLASS, np.uint8).tobytes())
    options = {"tile": (256, 256), "compression": "zlib", "description": "Aperio\n|MPP = 0.5"}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for width in (side // shrink for shrink in shrinks):
            places = np.arange(128, width + 128, 256) / width - 0.5
            blocks = (stained if x * x + y * y < 0.2 else glass for y in places for x in places)
            file.write(blocks, shape=(width, width, 3), dtype="uint8", metadata=None, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("shrinks", [(1, 4, 16), pytest.param((1,), marks=pytest.mark.full)])
def test_a_slide_of_40_000_pixels_a_side_tiles_within_a_gigabyte(tmp_path, shrinks):
    write_huge_slide(tmp_path / "huge.svs", shrinks)
    command = [sys.executable, "-c", TILE_AND_REPORT, tmp_path / "huge.svs", tmp_path / "out"]
    tiles, megabytes, seconds = subprocess.check_output(command, text=True).split()
    print(f"{tiles} tiles, {megabytes} MB, {seconds} s")
    assert int(tiles) == 200
    assert int(megabytes) < 1000
