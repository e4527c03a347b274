import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from search.inference import images
from search.inference.images import UnreadableImage, decode, resize

COLOUR = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
GREY = COLOUR[..., 0]


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def png(pixels):
    return cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def rgb(pixels):
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
@pytest.mark.parametrize("pixels", [COLOUR, GREY])
def test_eight_bits_are_unchanged(kind, pixels):
    np.testing.assert_array_equal(decode(saved(pixels, kind)), rgb(pixels), strict=True)


@pytest.mark.parametrize("encode", [png, tiff, lambda pixels: tiff(pixels, byteorder=">")])
@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("pixels", [COLOUR, GREY, GREY // 2 + 10])
def test_deep_images_keep_their_brightness(encode, bits, pixels):
    deep = (pixels * ((2**bits - 1) / 255)).round().astype(np.uint16)
    np.testing.assert_array_equal(decode(encode(deep)), rgb(pixels), strict=True)


def test_floats_and_signed_values():
    np.testing.assert_array_equal(decode(tiff((GREY / 255).astype(np.float32))), rgb(GREY))
    assert decode(tiff(np.array([[-1000, 0, 1000]], np.int16)))[0, :, 0].tolist() in (
        [0, 127, 255],
        [0, 128, 255],
    )


def test_palette_and_cmyk():
    palette = Image.fromarray(COLOUR).quantize(256)
    colours = np.reshape(palette.getpalette(), (-1, 3))
    np.testing.assert_array_equal(decode(saved(palette)), colours[np.asarray(palette)])
    np.testing.assert_array_equal(decode(saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF")), COLOUR)
    pink = Image.new("RGB", (8, 8), (230, 120, 180)).convert("CMYK")
    np.testing.assert_allclose(decode(saved(pink, "JPEG"))[0, 0], (230, 120, 180), atol=3)


@pytest.mark.parametrize(
    "encode",
    [saved, lambda rgba: cv2.imencode(".png", rgba[..., [2, 1, 0, 3]] * np.uint16(257))[1].tobytes()],
)
def test_transparency_is_white_unless_the_channel_is_unused(encode):
    alpha = np.zeros_like(GREY)
    np.testing.assert_array_equal(decode(encode(np.dstack([COLOUR, alpha]))), COLOUR)
    assert (decode(encode(np.dstack([COLOUR * 0, alpha]))) == 255).all()
    alpha[1:] = 255
    pixels = decode(encode(np.dstack([COLOUR, alpha])))
    assert (pixels[0] == 255).all()
    np.testing.assert_array_equal(pixels[1:], COLOUR[1:])


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(decode(saved(COLOUR, exif=exif)), np.rot90(COLOUR, -1))


@pytest.mark.filterwarnings("ignore:.*(Truncated|Corrupt)")
@pytest.mark.parametrize(
    "content",
    [
        *(saved(COLOUR, kind) for kind in images.FORMATS),
        png(COLOUR * np.uint16(257)),
        tiff(COLOUR * np.uint16(9)),
    ],
    ids=range(6),
)
def test_truncated_images_are_refused_quietly(content, capfd):
    for length in (0, 20, len(content) // 2, len(content) - 40):
        with pytest.raises(UnreadableImage):
            decode(content[:length])
    assert capfd.readouterr().err == ""


def test_limits(monkeypatch):
    with pytest.raises(UnreadableImage, match="plane by plane"):
        decode(tiff(np.zeros((3, 8, 8), np.uint16), photometric="rgb", planarconfig="separate"))
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(UnreadableImage, match="limit"):
        decode(saved(COLOUR))


@pytest.mark.parametrize("shape", [(1, 50), (50, 1), (8, 8), (90, 70)])
def test_any_shape_is_resized(shape):
    np.testing.assert_array_equal(resize(np.full((*shape, 3), 7, np.uint8), 8), np.full((8, 8, 3), 7))
