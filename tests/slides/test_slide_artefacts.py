import cv2
import numpy as np
import pytest
from PIL import Image

from search.slides import artefacts
from search.slides.artefacts import artefact
from search.slides.files import group
from search.slides.folder import Place, tile_each
from search.slides.tissue import spread_order, tissue_mask
from search.space.tiles import TileSettings
from slide_files import GLASS, tissue, write_slide


def with_band(transmittance):
    tile = tissue(224, 224)
    tile[80:140] = tile[80:140] * transmittance(tile[80:140] / 255)
    return tile


FLAWED = {
    "green": ("ink", "drop_ink", with_band(lambda _: (0.2, 0.9, 0.7))),
    "blue": ("ink", "drop_ink", with_band(lambda _: (0.15, 0.6, 0.95))),
    "red": ("ink", "drop_ink", with_band(lambda _: (0.95, 0.35, 0.3))),
    "fold": ("fold", "drop_folds", with_band(lambda layer: layer**4)),
    "blur": ("blur", "drop_blur", cv2.GaussianBlur(tissue(224, 224), (0, 0), 4)),
}


@pytest.mark.parametrize("case", FLAWED)
def test_each_flaw_is_named_unless_its_check_is_off(case):
    flaw, switch, tile = FLAWED[case]
    assert artefact(tile, TileSettings()) == flaw
    assert artefact(tile, TileSettings(**{switch: False})) is None


@pytest.mark.parametrize("tumour", [False, True])
def test_clean_tissue_passes_even_when_faded(tumour):
    tile = tissue(224, 224, tumour)
    assert artefact(tile, TileSettings()) is None
    assert artefact(255 - (255 - tile) // 3, TileSettings()) is None


def test_the_mask_splits_neither_bare_glass_nor_solid_tissue():
    glass = np.random.default_rng(0).normal(GLASS, 3, (200, 200, 3)).clip(0, 255).astype(np.uint8)
    assert not tissue_mask(glass, 8).any()
    assert tissue_mask(tissue(200, 200), 8).all()


@pytest.mark.parametrize("count", [32, 100, 500])
def test_any_start_of_the_order_covers_the_tissue_evenly(count):
    rows, columns = np.nonzero(np.ones((64, 64)))
    order = spread_order(rows, columns)
    assert sorted(order) == list(range(64 * 64))
    regions = np.bincount(rows[order[:count]] // 16 * 4 + columns[order[:count]] // 16, minlength=16)
    assert np.abs(regions - count / 16).max() < 2


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("tiles/almost-white-1", False),
        ("tiles/no-tissue", False),
        ("tiles/no-tissue-line", False),
        ("tiles/no-tissue-green-pen", False),
        ("tiles/no-tissue-red-pen", False),
        ("tiles/high-nuclei-score-red-pen-level1", False),
        ("thumbnails/tcga-red-pen", False),
        ("tiles/low-nuclei-score-level1", True),
        ("tiles/medium-nuclei-score-level1", True),
        ("thumbnails/tcga-lung", True),
    ],
)
@pytest.mark.parametrize("mpp", [0.5, 1])
def test_real_inked_and_empty_tiles_are_dropped_and_clean_ones_kept(real_data, tmp_path, name, kept, mpp):
    pixels = np.asarray(Image.open(real_data / "artefacts" / f"{name}.png").convert("RGB"))
    slides = group([write_slide(tmp_path / "a.svs", pixels, mpp=mpp)])
    settings = TileSettings(tile_size=min(pixels.shape[:2]), tile_mpp=mpp)
    (tiled,) = tile_each(slides, settings, lambda *_: Place(tmp_path / "a", "a", tmp_path / "a.jpg"))
    assert len(tiled.tiles) == kept


def test_real_biopsy_patches_are_rarely_dropped(real_data):
    files = sorted((real_data / "prostate_gleason").glob("*/*.jpeg"))[::4]
    dropped = [artefact(np.asarray(Image.open(file)), TileSettings()) is not None for file in files]
    assert len(files) > 300
    assert np.mean(dropped) < 0.02


def test_ink_in_bytes_is_the_rule_in_whole_numbers(monkeypatch):
    colours = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    tile = colours.repeat(3, axis=0).repeat(3, axis=1)
    red, green, blue = np.moveaxis(cv2.blur(tile, (3, 3)).astype(int), -1, 0)
    expected = (green > red + 15) | ((green > red) & (blue > red + 70))
    expected |= (red > 1.7 * green + 10) & (red > blue + 50) & (blue < green + 35)
    expected |= np.maximum(np.maximum(red, green), blue) < 45
    monkeypatch.setattr(artefacts, "_solid_share", lambda marked, _: marked)
    np.testing.assert_array_equal(artefacts.ink_share(tile, 0.5), expected)


@pytest.mark.parametrize("width", [3, 11, 31])
@pytest.mark.parametrize("share", [0.001, 0.9])
def test_solid_squares_are_those_whose_mean_is_high(width, share):
    marked = np.random.default_rng(0).random((100, 100)) < share
    means = cv2.blur(marked.astype(np.float32), (width, width), borderType=cv2.BORDER_CONSTANT)
    np.testing.assert_array_equal(artefacts._cores(marked, width), means > artefacts.SOLID)
