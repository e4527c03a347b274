"""Decoding an image file to the pixels that networks see."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
MAX_PIXELS = 80_000_000
DICOM_SIGNATURE_BYTES = 132
_PNG_DEPTH_BYTE = 24

# Pillow warns only about images that are over our own limit, and those are refused.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(ValueError):
    """The bytes are not a usable image. The message gives the cause and names no file."""


def is_dicom(content: bytes) -> bool:
    """Judged by the first `DICOM_SIGNATURE_BYTES`. Files without a preamble start with one of a few tags."""
    first_tags = (b"\2\0\0\0", b"\2\0\1\0", *(bytes([8, 0, element, 0]) for element in (0, 5, 8, 0x16)))
    return content[128:DICOM_SIGNATURE_BYTES] == b"DICM" or content.startswith(first_tags)


def decode(content: bytes, frame: int | None = None, ct_window: str = "auto") -> np.ndarray:
    """The picture as uint8 RGB, (height, width, 3). Without `frame`, a DICOM file must have only one."""
    if is_dicom(content):
        from .dicom import decode_frame

        return decode_frame(content, frame, ct_window)
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb(_deep_colour(content) if _has_deep_colour(image, content) else image)
    except UnreadableImage:
        raise
    except UnidentifiedImageError:
        raise UnreadableImage("not a readable PNG, JPEG, TIFF, BMP or DICOM image") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS:,} pixels an image") from None
    except (OSError, SyntaxError, ValueError, EOFError, cv2.error) as error:
        raise UnreadableImage("truncated or damaged image") from error


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    """One image, stretched to a square."""
    if pixels.shape[:2] == (size, size):
        return pixels
    shrinking = min(pixels.shape[:2]) > size
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _has_deep_colour(image: Image.Image, content: bytes) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data almost black."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        deep = 16 in image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ())
        if deep and image.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2:
            raise UnreadableImage("16-bit colour TIFF stored plane by plane; save it interleaved or as PNG")
        return deep
    return image.format == "PNG" and content[_PNG_DEPTH_BYTE] == 16


def _deep_colour(content: bytes) -> Image.Image:
    stored = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise UnreadableImage("truncated or damaged image")
    alpha = [_eight_bits(stored[..., 3])] if stored.shape[2] == 4 else []
    return Image.fromarray(np.dstack([_eight_bits(stored[..., 2::-1]), *alpha]))


def _eight_bits(stored: np.ndarray) -> np.ndarray:
    """Scales by the depth that the values fit in, such as 12 bits in a 16-bit file.

    Scaling by the brightest pixel instead would erase the differences in brightness between images.
    """
    values = np.nan_to_num(stored.astype(np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    whites = [2**bits - 1 for bits in ((1,) if stored.dtype.kind == "f" else ()) + (8, 10, 12, 14, 16)]
    # Signed values, and those beyond 16 bits, have no customary range.
    white = high if low < 0 else next((white for white in whites if high <= white), high)
    return ((values - low) * (255 / (white - low or 1))).round().astype(np.uint8)


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
        # Slide viewers export the glass around the tissue as transparent. Some programs write an unused
        # fourth channel as zeros, which does not mean that there is no picture.
        if image.getchannel("A").getbbox() or not image.convert("RGB").getbbox():
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
