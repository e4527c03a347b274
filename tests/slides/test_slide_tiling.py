import csv
import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydantic import ValidationError

from search.errors import InputError
from search.slides import folder as slide_folder
from search.slides import scan
from search.slides.tiling import tile_slides
from search.space.tiles import TileSettings
from slide_files import GLASS, tissue, write_slide

DEFAULT = TileSettings()


def tile(folder, **settings):
    return tile_slides([folder / "in"], folder / "out", TileSettings(**settings))


def files(folder):
    return sorted(path.relative_to(folder / "out").as_posix() for path in folder.glob("out/**/*.png"))


def table(folder):
    with (folder / "out/tiles.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_output_mirrors_the_folders_and_tiles_are_the_slides_own_pixels(tmp_path):
    pixels = tissue(448, 500)
    write_slide(tmp_path / "in/test/tumour/a.b.svs", pixels)
    tile(tmp_path)
    assert files(tmp_path) == [f"test/tumour/a.b/a.b__x{x}_y{y}.png" for x in (0, 224) for y in (0, 224)]
    assert [row["tile"] for row in table(tmp_path)] == files(tmp_path)
    cut = Image.open(tmp_path / "out/test/tumour/a.b/a.b__x224_y0.png")
    np.testing.assert_array_equal(cut, pixels[:224, 224:448])
    assert (tmp_path / "out/_overviews/test/tumour/a.b.jpg").exists()
    assert json.loads((tmp_path / "out/test/tumour/a.b/.tiles.json").read_text())["format"] == 1


def test_the_scale_is_the_same_whatever_the_scan(tmp_path):
    write_slide(tmp_path / "in/forty.tif", tissue(896, 896), mpp=0.25)
    write_slide(tmp_path / "in/twenty.svs", tissue(448, 448), mpp=0.5)
    tile(tmp_path, magnification=10, tile_size=112)
    assert sorted((row["slide"], row["span"]) for row in table(tmp_path)) == (
        [("forty", "448")] * 4 + [("twenty", "224")] * 4
    )
    assert {Image.open(path).size for path in tmp_path.glob("out/*/*.png")} == {(112, 112)}


def test_reading_uses_the_nearest_level_with_the_detail_and_blocks_leave_no_seams(tmp_path, monkeypatch):
    pixels = tissue(512, 512)
    monkeypatch.setattr(scan, "BLOCK", 100)
    with scan.open_scan(write_slide(tmp_path / "a.svs", pixels)) as opened:
        assert [opened.level_for(shrink) for shrink in (1, 3, 3.9, 4, 16)] == [0, 0, 1, 1, 1]
        expected = cv2.resize(pixels, (256, 256), interpolation=cv2.INTER_AREA)
        np.testing.assert_array_equal(opened.thumbnail(2), expected)


def test_the_cap_is_met_despite_ink_and_spares_the_other_tiles(tmp_path, monkeypatch):
    pixels = tissue(1024, 1024)
    pixels[:256] = (40, 160, 130)
    write_slide(tmp_path / "in/a.svs", pixels)
    reads, read = [], scan.Scan.read
    monkeypatch.setattr(scan.Scan, "read", lambda *arguments: reads.append(1) or read(*arguments))
    (slide,) = tile(tmp_path, tile_size=64, max_tiles=12).slides
    assert len(slide.tiles) == 12
    assert slide.counts["ink"] > 0
    assert len(reads) == 1 + 12 + slide.counts["ink"]
    assert sum(slide.counts.values()) == 16 * 16
    again = tile_slides([tmp_path / "in"], tmp_path / "again", TileSettings(tile_size=64, max_tiles=12))
    assert [path.name for path in again.slides[0].tiles] == [path.name for path in slide.tiles]


def test_bad_slides_are_named_and_the_rest_go_on(tmp_path):
    small = tissue(224, 224)
    write_slide(tmp_path / "in/good.svs", small)
    write_slide(tmp_path / "in/unscaled.svs", small, mpp=None)
    write_slide(tmp_path / "in/screen.tif", dpi=72)
    write_slide(tmp_path / "in/coarse.svs", small, mpp=2)
    write_slide(tmp_path / "in/tiny.svs", small[:100])
    write_slide(tmp_path / "in/blank.svs", np.full_like(small, GLASS))
    write_slide(tmp_path / "in/soft.svs", cv2.GaussianBlur(small, (0, 0), 4))
    (tmp_path / "in/junk.ndpi").write_bytes(b"junk")
    (tmp_path / "in/alone.mrxs").write_bytes(b"junk")
    result = tile(tmp_path)
    problems = {slide.slide.stem: slide.problem for slide in result.slides}
    assert problems.pop("good") is None
    expected = {
        "unscaled": "--set tiles.fallback_mpp=0.5",
        "screen": "--set tiles.fallback_mpp=0.5",
        "coarse": "too coarse",
        "tiny": "smaller than one tile",
        "blank": "no stained tissue",
        "soft": "--set tiles.drop_blur=false",
        "junk": "damaged",
        "alone": "needs its folder",
    }
    assert problems.keys() == expected.keys()
    for name, words in expected.items():
        assert words in problems[name]
        assert name in result.summary()
    assert len(json.loads(json.dumps(result.as_json()))["excluded"]) == len(expected)


def test_a_slide_that_breaks_half_way_leaves_no_tiles(tmp_path):
    write_slide(tmp_path / "in/good.svs", tissue(320, 320))
    broken = tmp_path / "in/broken.svs"
    with tifffile.TiffWriter(broken) as file:
        for side in (5120, 1280):
            block = tissue(256, 256)
            blocks = (block for _ in range((side // 256) ** 2))
            options = {"tile": (256, 256), "description": "Aperio\n|MPP = 0.5", "metadata": None}
            compressed = {"compression": "zlib", "compressionargs": {"level": 0}}
            file.write(blocks, shape=(side, side, 3), dtype="uint8", **options, **compressed)
    with tifffile.TiffFile(broken) as file:
        offset = file.pages[0].dataoffsets[3]
    with broken.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(64))
    assert "damaged" in tile(tmp_path, tile_size=320, max_tiles=None).slides[0].problem
    assert (tmp_path / "out/broken").is_dir()
    assert not [name for name in files(tmp_path) if name.startswith("broken")]


def test_supplying_a_scale_cuts_only_the_slides_that_lacked_one(tmp_path):
    write_slide(tmp_path / "in/a.svs", tissue(224, 224))
    write_slide(tmp_path / "in/b.svs", tissue(448, 448), mpp=None)
    tile(tmp_path)
    result = tile(tmp_path, fallback_mpp=0.25)
    assert [(slide.reused, len(slide.tiles)) for slide in result.slides] == [(True, 1), (False, 1)]
    tile(tmp_path)
    assert files(tmp_path) == [row["tile"] for row in table(tmp_path)] == ["a/a__x0_y0.png"]


def test_resuming_redoes_what_changed_and_keeps_the_users_files(tmp_path):
    write_slide(tmp_path / "in/a.svs", tissue(448, 448))
    first = tile(tmp_path).slides[0]
    (tmp_path / "out/a/mine.png").write_bytes(b"mine")
    assert tile(tmp_path).slides[0].reused
    first.tiles[0].unlink()
    assert not tile(tmp_path).slides[0].reused
    assert first.tiles[0].exists()
    write_slide(tmp_path / "in/a.svs", tissue(448, 672))
    assert len(tile(tmp_path).slides[0].tiles) == 6
    (converted := tmp_path / "out/a/a__x0_y0.jpg").write_bytes(b"mine")
    tile(tmp_path, tile_size=448)
    assert files(tmp_path) == ["a/a__x0_y0.png", "a/mine.png"]
    assert converted.exists()
    (tmp_path / "in").rename(tmp_path / "moved")
    assert tile_slides([tmp_path / "moved"], tmp_path / "out", TileSettings(tile_size=448)).slides[0].reused


def test_an_interrupted_slide_is_redone(tmp_path, monkeypatch):
    write_slide(tmp_path / "in/a.svs", tissue(448, 448))

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("search.slides.folder.overview", interrupt)
        tile(tmp_path)
    assert len(files(tmp_path)) == 4
    tile(tmp_path, tile_size=448)
    assert files(tmp_path) == ["a/a__x0_y0.png"]


def test_namesakes_collide_neither_in_one_run_nor_across_runs_nor_with_foreign_tiles(tmp_path):
    names = ("in/a.svs", "in/a.tif", "other/a.svs")
    slides = [write_slide(tmp_path / name, tissue(224, 224, seed=seed)) for seed, name in enumerate(names)]
    foreign = tmp_path / "out/a/a__x0_y0.png"
    foreign.parent.mkdir(parents=True)
    foreign.write_bytes(b"mine")
    tile_slides(slides[:2], tmp_path / "out", DEFAULT)
    tile_slides(slides[2:], tmp_path / "out", DEFAULT)
    assert tile_slides(slides[:1], tmp_path / "out", DEFAULT).slides[0].reused
    assert [row["slide"] for row in table(tmp_path)] == ["a~2", "a~3", "a~4"]
    assert foreign.read_bytes() == b"mine"


def test_clutter_is_passed_over_and_bad_links_are_named(tmp_path):
    for name in ("a.svs", "__MACOSX/b.svs", ".trash/c.svs"):
        write_slide(tmp_path / "in" / name, tissue(224, 224))
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/gone.svs").symlink_to(tmp_path / "nothing")
    result = tile(tmp_path)
    assert files(tmp_path) == ["a/a__x0_y0.png"]
    assert "gone.svs: a broken link" in result.summary()
    assert len(result.as_json()["excluded"]) == 2


@pytest.mark.parametrize(("cores", "gigabytes", "workers"), [(2, 64, 2), (8, 3, 3), (8, 0, 1)])
def test_workers_fit_the_cores_and_the_memory(tmp_path, monkeypatch, cores, gigabytes, workers):
    sizes, executor = [], slide_folder.ThreadPoolExecutor
    monkeypatch.setattr(slide_folder, "cores", lambda: cores)
    monkeypatch.setattr(slide_folder, "memory_bytes", lambda: gigabytes * 2**30)
    monkeypatch.setattr(slide_folder, "ThreadPoolExecutor", lambda size: sizes.append(size) or executor(size))
    list(slide_folder.tile_each([], DEFAULT, print))
    assert set(sizes) == {workers}


def test_names_that_look_like_formulas_stay_text(tmp_path):
    write_slide(tmp_path / "in/=1+1.svs", tissue(224, 224))
    tile(tmp_path)
    assert [(row["tile"], row["slide"]) for row in table(tmp_path)] == [("'=1+1/=1+1__x0_y0.png", "'=1+1")]


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        tile(tmp_path)
    (tmp_path / "in").mkdir()
    with pytest.raises(InputError, match="No whole slides"):
        tile(tmp_path)
    slide = write_slide(tmp_path / "in/a.svs", tissue(224, 224), mpp=None)
    with pytest.raises(InputError, match=r"a\.svs: .*fallback_mpp"):
        tile(tmp_path)
    with pytest.raises(InputError, match="holds the slides"):
        tile_slides([slide], tmp_path, DEFAULT)
    with pytest.raises(InputError, match="Cannot use"):
        tile_slides([slide], slide, DEFAULT)
    (tmp_path / "out/tiles.csv").write_text("mine")
    with pytest.raises(InputError, match="not our table"):
        tile(tmp_path)
    with pytest.raises(ValidationError, match="both give the scale"):
        TileSettings(magnification=10, tile_mpp=1)


def test_real_slides_tile_or_say_why_not(real_data, tmp_path):
    aperio, dicom, tcga = tile_slides([real_data / "slides"], tmp_path, DEFAULT).slides
    assert len(aperio.tiles) > 35
    assert "smaller than one tile" in dicom.problem
    assert "fallback_mpp" in tcga.problem
    assert tile_slides([tcga.slide], tmp_path, TileSettings(fallback_mpp=0.5, max_tiles=20)).tiles == 20


def test_the_tiles_do_not_depend_on_the_threads(tmp_path, monkeypatch):
    pixels = tissue(1024, 1024)
    pixels[:256] = (40, 160, 130)
    write_slide(tmp_path / "in/a.svs", pixels)
    monkeypatch.setattr(scan, "BLOCK", 300)
    outcomes = []
    for count in (1, 4):
        monkeypatch.setattr(slide_folder, "cores", lambda count=count: count)
        settings = TileSettings(tile_size=64, max_tiles=100)
        (slide,) = tile_slides([tmp_path / "in"], tmp_path / str(count), settings).slides
        outcomes.append([(path.name, path.read_bytes()) for path in (*slide.tiles, slide.overview)])
    assert outcomes[0] == outcomes[1]


def test_what_was_not_scanned_is_glass(tmp_path):
    pixels = tissue(256, 256)
    with scan.open_scan(write_slide(tmp_path / "a.svs", pixels)) as opened:
        across_the_edge = opened.read(200, 0, 1, 100, 100)
    np.testing.assert_array_equal(across_the_edge[:, :56], pixels[:100, 200:])
    assert (across_the_edge[:, 56:] == 255).all()
