"""Synthetic pyramidal slides that OpenSlide reads."""

import cv2
import numpy as np
import tifffile

GLASS = (243, 243, 243)


def tissue(height, width, tumour=False, seed=0):
    """Pink stroma with purple nuclei, as at 0.5 µm/px. Tumour is bluer and has many more of them."""
    random = np.random.default_rng(seed)
    grain = cv2.resize(random.normal(0, 12, (height // 4 + 1, width // 4 + 1)), (width, height))
    stroma = (200, 140, 200) if tumour else (232, 160, 195)
    pixels = np.clip(grain[..., None] + stroma, 0, 255).astype(np.uint8)
    for x, y in random.integers((width, height), size=(height * width // (400 if tumour else 3000), 2)):
        cv2.circle(pixels, (int(x), int(y)), 4, (100, 60, 150), -1)
    return pixels


def write_slide(path, pixels=None, *, mpp=0.5, tumour=False, seed=0, size=1120, dpi=None, shrinks=(1, 4)):
    """Write a slide, by default a square of tissue on glass: nine tiles of 224 px at 20×.

    A path that ends in .svs gives Aperio's form, any other a generic pyramidal TIFF. `mpp=None` states no
    scale, and `dpi` states one as a picture editor would. Give each slide its own `seed`, or they are copies.
    """
    if pixels is None:
        pixels = np.full((size, size, 3), GLASS, np.uint8)
        edge = size // 7
        pixels[edge:-edge, edge:-edge] = tissue(size - 2 * edge, size - 2 * edge, tumour, seed)
    aperio = path.suffix == ".svs"
    options = {"tile": (256, 256), "photometric": "rgb", "metadata": None}
    if aperio:
        options["description"] = "Aperio Image Library\nsynthetic" + (f"|MPP = {mpp}" if mpp else "")
    elif dpi:
        options |= {"resolution": (dpi, dpi), "resolutionunit": "INCH"}
    elif mpp:
        options |= {"resolution": (10_000 / mpp, 10_000 / mpp), "resolutionunit": "CENTIMETER"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        for shrink in shrinks:
            level = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            file.write(level, subfiletype=int(shrink > 1 and not aperio), **options)
    return path
