"""Decoding an image file to the pixels that networks see."""

import io

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
MAX_PIXELS = 80_000_000


class UnreadableImage(ValueError):
    """The bytes are not a usable image. The message gives the cause and names no file."""


def decode(content: bytes, frame: int = 0, ct_window: str = "auto") -> np.ndarray:
    """The picture as uint8 RGB, (height, width, 3)."""
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb(image)
    except UnidentifiedImageError:
        raise UnreadableImage("not a readable PNG, JPEG, TIFF, BMP or DICOM image") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS:,} pixels an image") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UnreadableImage("truncated or damaged image") from error


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    """One image, stretched to a square."""
    if pixels.shape[:2] == (size, size):
        return pixels
    shrinking = min(pixels.shape[:2]) > size
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        # Deep grey images rarely fill their type's range (12 bits in 16), so each is scaled by its own.
        grey = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        low = min(float(grey.min()), 0)
        scaled = (grey - low) * (255 / (float(grey.max()) - low or 1))
        image = Image.fromarray(scaled.round().astype(np.uint8))
    elif image.has_transparency_data:
        # Slide viewers export the glass around the tissue as transparent.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))
