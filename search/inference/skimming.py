"""A few raw elements of an ordinary DICOM file, without the cost of a whole pydicom data set.

Anything unusual gives None, and is left to `pydicom.dcmread`. Import this through `dicom`.
"""

import io
from collections.abc import Container
from contextlib import suppress
from typing import Any, NamedTuple

from pydicom import uid
from pydicom.filereader import data_element_generator

Element = tuple[int, str | None, bytes]
"""The tag, the value representation unless it is implicit, and the value."""

UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_USUAL = {
    *UNCOMPRESSED,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
_TRANSFER_SYNTAX = 0x0002_0010
_PIXEL_DATA = 0x7FE0_0010


class Skimmed(NamedTuple):
    elements: tuple[Element, ...]
    """Those of the wanted elements that the file has."""
    syntax: str
    pixels: slice
    """Where the pixels lie in the file, if they are not compressed."""


def skim(content: bytes, wanted: Container[int]) -> Skimmed | None:
    """`content` must reach the start of the pixels. Enhanced files, with functional groups, are unusual."""
    file, pixels = io.BytesIO(content), []

    def header_ends(tag: int, _: Any, length: int) -> bool:
        if int(tag) == _PIXEL_DATA:
            pixels.append(slice(file.tell(), file.tell() + length))
        return tag >> 16 == 0x5200 or tag >> 16 >= 0x7FE0

    with suppress(Exception):  # damage surfaces as almost any
        if file.read(132).endswith(b"DICM"):
            meta: Any = data_element_generator(file, False, True, lambda tag, *_: tag >> 16 != 2)
            syntax = {int(raw.tag): raw.value for raw in meta}[_TRANSFER_SYNTAX].rstrip(b"\0").decode()
            if syntax in _USUAL:
                header: Any = data_element_generator(file, syntax == UNCOMPRESSED[0], True, header_ends)
                found = [
                    (tag, raw.VR, bytes(raw.value or b""))
                    for raw in header
                    if (tag := int(raw.tag)) in wanted
                ]
                return Skimmed(tuple(found), syntax, pixels[0])
    return None
