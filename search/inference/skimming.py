"""Finding a few elements of an ordinary DICOM file, ten times as fast as pydicom parses all of them.

Nothing is interpreted here. Anything unusual gives None, and is left to pydicom.
"""

import re
import struct
from collections.abc import Container
from typing import NamedTuple

Element = tuple[int, bytes | None, bytes]
"""The tag, the value representation unless it is implicit, and the value."""

IMPLICIT, EXPLICIT = b"1.2.840.10008.1.2\0", b"1.2.840.10008.1.2.1\0"
_COMPRESSED = re.compile(rb"1\.2\.840\.10008\.1\.2\.(?:5|4\.(?:[5-8]\d|9[0-3]|20[1-3]))\0?")
_TRANSFER_SYNTAX = 0x0002_0010
_PIXEL_DATA = 0x7FE0_0010
_FUNCTIONAL_GROUPS = 0x5200_0000
_ITEM = 0xFFFE_E000
_UNDEFINED = 0xFFFF_FFFF
_SHORT = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_explicit_head = struct.Struct("<HH2sH").unpack_from
_implicit_head = struct.Struct("<HHL").unpack_from
_long_length = struct.Struct("<L").unpack_from


class Skimmed(NamedTuple):
    elements: tuple[Element, ...]
    """Those of the wanted elements that the file has."""
    syntax: bytes
    pixels: slice
    """Where the pixels lie in the file, if they are not compressed."""


def skim(content: bytes, wanted: Container[int]) -> Skimmed | None:
    """`content` must reach the start of the pixels. Enhanced files, with functional groups, are unusual."""
    if content[128:132] != b"DICM":
        return None
    found: list[Element] = []
    syntax, at, depth, implicit, in_meta = b"", 132, 0, False, True
    try:
        while True:
            group, number, kind, length = _explicit_head(content, at)
            if in_meta and group != 2:
                in_meta, implicit = False, syntax == IMPLICIT
                if not (implicit or syntax == EXPLICIT or _COMPRESSED.fullmatch(syntax)):
                    return None
            tag = group << 16 | number
            if implicit or group == 0xFFFE:
                kind, length = None, _implicit_head(content, at)[2]
            elif kind not in _SHORT:
                if kind not in _LONG:
                    return None
                at += 4
                (length,) = _long_length(content, at + 4)
            at += 8
            if not depth:
                if tag >= _FUNCTIONAL_GROUPS:
                    if tag == _PIXEL_DATA:
                        return Skimmed(tuple(found), syntax, slice(at, at + length))
                    if group == 0x5200 or group >= 0x7FE0:
                        return None
                if tag in wanted:
                    if length == _UNDEFINED:
                        return None
                    found.append((tag, kind, content[at : at + length]))
                elif tag == _TRANSFER_SYNTAX:
                    syntax = content[at : at + length]
            # A sequence or an item of undefined length runs until its delimiter.
            if length == _UNDEFINED:
                if kind not in (None, b"SQ"):
                    return None
                depth += 1
            else:
                at += length
                depth -= tag > _ITEM
    except struct.error:
        return None
