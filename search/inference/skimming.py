"""A few raw elements of an ordinary DICOM file, without the cost of a whole pydicom data set.

Anything unusual gives None, and is left to `pydicom.dcmread`. Import this through `dicom`.
"""

import io
from collections.abc import Set
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from pydicom import uid
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag

Element = tuple[int, str | None, bytes]
"""The tag, the value representation unless it is implicit, and the value."""

_UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_USUAL = {
    *_UNCOMPRESSED,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
_TRANSFER_SYNTAX = 0x0002_0010
_NUMBER_OF_FRAMES = 0x0028_0008
_PIXEL_DATA = b"\xe0\x7f\x10\x00"


class Skimmed(NamedTuple):
    elements: tuple[Element, ...]
    """Those of the wanted elements that the file has."""
    syntax: str

    def ends_in_pixels(self, content: bytes, length: int) -> bool:
        """Whether the file's last element is that many bytes of uncompressed 16-bit pixels."""
        kind = b"" if self.syntax == uid.ImplicitVRLittleEndian else b"OW\0\0"
        head = _PIXEL_DATA + kind + length.to_bytes(4, "little")
        return self.syntax in _UNCOMPRESSED and content.endswith(head, 0, -length)


@cache
def tag_numbers(*keywords: str) -> frozenset[int]:
    return frozenset(int(Tag(keyword)) for keyword in keywords)


def skim(content: bytes, wanted: frozenset[int]) -> Skimmed | None:
    """Reads to the end of group 0028, which describes the pixels. Much of a header is private, and follows.

    `wanted` includes the number of frames. A file with that is unusual: if enhanced, it has more to tell.
    """
    file = io.BytesIO(content)
    with suppress(Exception):  # damage surfaces as almost any
        if file.read(132).endswith(b"DICM"):
            syntax = _read(file, False, 0x0002, {_TRANSFER_SYNTAX})[0][2].rstrip(b"\0").decode()
            if syntax in _USUAL:
                found = _read(file, syntax == uid.ImplicitVRLittleEndian, 0x0028, wanted)
                if file.tell() < len(content) and all(tag != _NUMBER_OF_FRAMES for tag, *_ in found):
                    return Skimmed(found, syntax)
    return None


def _read(file: io.BytesIO, implicit: bool, last_group: int, wanted: Set[int]) -> tuple[Element, ...]:
    tags: Any = wanted
    elements: Any = data_element_generator(
        file, implicit, True, lambda tag, _kind, _length: tag >> 16 > last_group, specific_tags=tags
    )
    # Sequences come whether they are wanted or not.
    return tuple(
        (tag, raw.VR, bytes(raw.value or b"")) for raw in elements if (tag := int(raw.tag)) in wanted
    )
