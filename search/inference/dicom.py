"""Decoding one frame of a DICOM file, with intensities that mean the same for every patient."""

import io
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, BinaryIO

import cv2
import numpy as np

from .images import MAX_PIXELS, UnreadableImage

# GDCM, which pydicom loads, imports Python 2's module `dl`. It would run a user's dl.py, and then fail.
_users_dl = sys.modules.get("dl")
sys.modules["dl"] = None  # type: ignore[assignment]
try:
    import pydicom
    from pydicom.dataelem import RawDataElement
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array
    from pydicom.tag import BaseTag
    from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
    from pydicom.valuerep import TM

    from .skimming import Element, skim, tag_numbers
finally:
    del sys.modules["dl"]
    if _users_dl:
        sys.modules["dl"] = _users_dl

Window = tuple[float, float]
"""Centre and width."""
Windows = tuple[Window, Window, Window]
Padding = tuple[float, float] | None
"""The lowest and highest stored value that lie outside the scan."""

CT_WINDOWS: dict[str, Window] = {
    "lung": (-600, 1500),
    "soft_tissue": (40, 400),
    "bone": (400, 1800),
    "brain": (40, 80),
    "liver": (60, 160),
}
_X_RAYS = ("CR", "DX", "MG", "RG")
_AIR = -1000
_WHITE_SUV = 15
_SECONDS_A_DAY = 86_400
_SLICE_TAGS = tag_numbers(
    *("Modality", "SamplesPerPixel", "PhotometricInterpretation", "NumberOfFrames", "Rows", "Columns"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation", "PixelPaddingValue", "PixelPaddingRangeLimit"),
    *("RescaleIntercept", "RescaleSlope", "ModalityLUTSequence"),
)
"""The modality and the description of the pixels: all that a CT or MR slice's picture depends on."""

# Scanners bend the standard in harmless ways, and pydicom's warnings about that quote header values.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def ct_windows(setting: str) -> Windows:
    """The windows of the red, green and blue channels, in Hounsfield units."""
    if setting == "auto":
        return CT_WINDOWS["lung"], CT_WINDOWS["soft_tissue"], CT_WINDOWS["bone"]
    numbers = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?[/,] ?([1-9]\d*(?:\.\d+)?)", setting)
    window = (float(numbers[1]), float(numbers[2])) if numbers else CT_WINDOWS.get(setting)
    if window is None:
        raise ValueError(f"use auto, {', '.join(CT_WINDOWS)}, or CENTRE/WIDTH such as 40/400")
    return window, window, window


def read_dataset(file: BinaryIO, only_tags: list[str] | None = None) -> pydicom.Dataset:
    """The whole file, or only some tags of its header. Old files without a preamble are read too."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=bool(only_tags), specific_tags=only_tags)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    return dataset


@lru_cache(maxsize=256)
def values_of(elements: tuple[Element, ...]) -> dict[str, Any]:
    """Skimmed elements by keyword, as pydicom reads them. The result is shared: do not change it."""
    return {element.keyword: element.value for element in _dataset_of(elements)}


@lru_cache(maxsize=256)
def _dataset_of(elements: tuple[Element, ...]) -> pydicom.Dataset:
    """The files of a series repeat most elements, which are then read once."""
    raw = (
        RawDataElement(BaseTag(tag), kind, len(value), value, 0, not kind, True)
        for tag, kind, value in elements
    )
    dataset = pydicom.Dataset({element.tag: element for element in raw})
    list(dataset)  # Converts every value now, so that threads only ever read it.
    return dataset


def frame_attributes(dataset: Any, frame: int, group: str) -> Any:
    """Where a frame's attributes are: in a functional group of an enhanced file, otherwise at the top."""
    for name, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = dataset.get(name) or ()
        if index < len(items) and items[index].get(group):
            return items[index].get(group)[0]
    return dataset


def decode_frame(content: bytes, frame: int | None, ct_window: str) -> np.ndarray:
    """The frame as uint8 RGB, (height, width, 3)."""
    windows = ct_windows(ct_window)
    try:
        if not frame and (plain := _plain_slice(content)):
            return _picture(plain[0], 0, plain[1], windows)
        dataset = read_dataset(io.BytesIO(content))
        if frame is None and int(dataset.get("NumberOfFrames") or 1) > 1:
            raise UnreadableImage("a DICOM file of several frames; classify it with `search predict`")
        return _picture(dataset, frame or 0, _stored_values(dataset, frame or 0), windows)
    except UnreadableImage:
        raise
    except Exception:
        # Damage surfaces as almost any exception, with messages that may quote the header.
        raise UnreadableImage("truncated or damaged DICOM image, or an unsupported compression") from None


def _plain_slice(content: bytes) -> tuple[pydicom.Dataset, np.ndarray] | None:
    """The header and stored values of one whole, uncompressed 16-bit slice of CT or MR; else None."""
    skimmed = skim(content, _SLICE_TAGS)
    if not skimmed:
        return None
    with suppress(Exception):
        dataset = _dataset_of(skimmed.elements)
        shape, unused_bits = (dataset.Rows, dataset.Columns), 16 - dataset.BitsStored
        if (
            dataset.Modality in ("CT", "MR")
            and dataset.PhotometricInterpretation in ("MONOCHROME1", "MONOCHROME2")
            and (dataset.SamplesPerPixel, dataset.BitsAllocated) == (1, 16)
            and 0 <= unused_bits < 16
            and 0 < shape[0] * shape[1] <= MAX_PIXELS
            and "ModalityLUTSequence" not in dataset
            and skimmed.ends_in_pixels(content, length := 2 * shape[0] * shape[1])
        ):
            kind = {0: "<u2", 1: "<i2"}[dataset.PixelRepresentation]
            stored = np.frombuffer(content, kind, offset=len(content) - length).reshape(shape)
            return dataset, stored << unused_bits >> unused_bits if unused_bits else stored
    return None


def _stored_values(dataset: pydicom.Dataset, frame: int) -> np.ndarray:
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise UnreadableImage("DICOM file without pixels, or a truncated one")
    if dataset.Rows * dataset.Columns > MAX_PIXELS:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS:,} pixels an image")
    if not 0 <= frame < int(dataset.get("NumberOfFrames") or 1):
        raise UnreadableImage("the DICOM file has no such frame")
    stored = pixel_array(dataset, index=frame)
    return np.nan_to_num(stored, posinf=0, neginf=0) if stored.dtype.kind == "f" else stored


def _picture(dataset: pydicom.Dataset, frame: int, stored: np.ndarray, windows: Windows) -> np.ndarray:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[..., :3]
        return _levels(colours / (255 if colours.max() <= 255 else 65_535))
    if stored.ndim == 3:
        return _levels(stored / (2**dataset.BitsStored - 1))

    rescale = frame_attributes(dataset, frame, "PixelValueTransformationSequence")
    padding = _padding(dataset, stored)
    # An 8-bit CT without a rescale was windowed when it was exported, and holds no Hounsfield units.
    hounsfield = dataset.get("Modality") == "CT" and (
        dataset.BitsAllocated > 8 or rescale.get("RescaleIntercept")
    )
    if hounsfield and stored.itemsize == 2 and not rescale.get("ModalityLUTSequence"):
        packed = cv2.LUT(stored.view(np.uint16), _ct_table(stored.dtype, _line(rescale), padding, windows))
        return cv2.cvtColor(packed.view(np.uint8).reshape(*stored.shape, 4), cv2.COLOR_RGBA2RGB)
    values, inside = _rescaled(stored, rescale), _not_padding(stored, padding)
    if hounsfield:
        return _ct(values, inside, windows)
    return np.dstack([_levels(_shades(dataset, frame, values, inside))] * 3)


def _levels(shades: np.ndarray) -> np.ndarray:
    return (shades.clip(0, 1) * 255).round().astype(np.uint8)


def _ct(values: np.ndarray, inside: np.ndarray, windows: Windows) -> np.ndarray:
    # Vendors fill the corners outside the scan with different values, which would give the scanner away.
    units = np.where(inside, values.clip(_AIR), _AIR)
    return np.dstack([_levels(_windowed(units, window)) for window in windows])


@lru_cache(maxsize=16)
def _ct_table(kind: np.dtype, line: tuple[float, float], padding: Padding, windows: Windows) -> np.ndarray:
    """The colour of every 16-bit stored value, as four bytes, which are looked up faster than three."""
    stored = np.arange(2**16, dtype=np.uint16).view(kind)[None]
    colours = _ct(_linear(stored, *line), _not_padding(stored, padding), windows)
    return cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA).view(np.int32).ravel()


def _shades(dataset: pydicom.Dataset, frame: int, values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """0 for black to 1 for white, not yet clipped."""
    modality = dataset.get("Modality")
    if modality in ("PT", "NM"):
        factor = _suv_factor(dataset)
        uptake = values * factor / _WHITE_SUV if factor else _stretched(values, inside, 0, 99.9)
        # The root keeps faint uptake visible beside the bladder and brain. More uptake is always brighter.
        return np.sqrt(uptake.clip(0)) * inside
    if modality == "MR":
        shades = _stretched(values, inside, 0.5, 99.5)
    elif modality in _X_RAYS:
        # The table is the detector's response curve, unlike the window, which anyone may have adjusted.
        shades = _stretched(_looked_up(values, dataset), inside, 0.5, 99.5)
    else:
        shades = _as_displayed(dataset, frame, values, inside)
    return (1 - shades if dataset.PhotometricInterpretation == "MONOCHROME1" else shades) * inside


def _rescaled(stored: np.ndarray, attributes: pydicom.Dataset) -> np.ndarray:
    if attributes.get("ModalityLUTSequence"):
        return apply_modality_lut(stored.astype(np.int64), attributes).astype(np.float32)
    return _linear(stored, *_line(attributes))


def _line(attributes: pydicom.Dataset) -> tuple[float, float]:
    return float(attributes.get("RescaleSlope") or 1), float(attributes.get("RescaleIntercept") or 0)


def _linear(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    return stored.astype(np.float32) * slope + intercept


def _padding(dataset: pydicom.Dataset, stored: np.ndarray) -> Padding:
    padding = dataset.get("PixelPaddingValue")
    if not isinstance(padding, int):
        return None
    limit = dataset.get("PixelPaddingRangeLimit")
    # Files often write a negative padding value as unsigned.
    low, high = np.sort(
        np.array([padding, limit if isinstance(limit, int) else padding]).astype(stored.dtype)
    )
    # Padding lies outside the image's own range; a value within it (often 0) is real tissue as well.
    return None if stored.min() < low and high < stored.max() else (low, high)


def _not_padding(stored: np.ndarray, padding: Padding) -> np.ndarray:
    return (stored < padding[0]) | (stored > padding[1]) if padding else np.ones(stored.shape, bool)


def _windowed(values: np.ndarray, window: Window) -> np.ndarray:
    return (values - window[0]) / window[1] + 0.5


def _stretched(values: np.ndarray, inside: np.ndarray, *percentiles: float) -> np.ndarray:
    """For units that differ from scan to scan."""
    low, high = np.percentile(values[inside] if inside.any() else values, percentiles)
    if high <= low:
        low, high = values.min(), values.max()
    return (values - low) / (high - low or 1)


def _looked_up(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if not dataset.get("VOILUTSequence"):
        return values
    return apply_voi(values.round().astype(np.int64), dataset).astype(np.float32)


def _as_displayed(dataset: pydicom.Dataset, frame: int, values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """For modalities whose units are unknown, the file's own instructions are the best guide."""
    if dataset.get("VOILUTSequence"):
        return _looked_up(values, dataset) / (2 ** dataset.VOILUTSequence[0].LUTDescriptor[2] - 1)
    display = frame_attributes(dataset, frame, "FrameVOILUTSequence")
    centre, width = _first(display.get("WindowCenter")), _first(display.get("WindowWidth"))
    if centre is not None and width:
        return _windowed(values, (float(centre), float(width)))
    return values / 255 if dataset.get("BitsStored") == 8 else _stretched(values, inside, 0.5, 99.5)


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, Sequence) and value else value


def _suv_factor(dataset: pydicom.Dataset) -> float | None:
    """What turns PET values into standardised uptake by body weight, if the header tells."""
    if dataset.get("Units") == "GML":
        return 1
    if dataset.get("Units") != "BQML" or dataset.get("DecayCorrection") not in ("START", "ADMIN"):
        return None
    try:
        drug = dataset.RadiopharmaceuticalInformationSequence[0]
        becquerels = float(drug.RadionuclideTotalDose)
        if dataset.DecayCorrection == "START":
            injected, scanned = (
                datetime.combine(datetime.min, TM(str(time)))
                for time in (drug.RadiopharmaceuticalStartTime, dataset.SeriesTime)
            )
            seconds = (scanned - injected).total_seconds() % _SECONDS_A_DAY
            becquerels *= 0.5 ** (seconds / float(drug.RadionuclideHalfLife))
        # Less than this is a dose written in MBq, or a clock that anonymisation has moved.
        return float(dataset.PatientWeight) * 1000 / becquerels if becquerels > 1e6 else None
    except (AttributeError, IndexError, TypeError, ValueError, ZeroDivisionError):
        return None
