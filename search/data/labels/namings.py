"""Patient IDs in the well-known ways of naming files."""

import re
from functools import cache

from search.data.labels.spelling import plain

_NAMINGS = re.compile(
    r"(?<![A-Z0-9])(?:"
    r"(?P<TCGA>TCGA[-_.][A-Z0-9]{2}[-_.][A-Z0-9]{4})(?![A-Z0-9])"
    r"|(?P<CPTAC>C3[LN][-_]\d{5}|\d\d(?:BR|CO|OV)\d{3})(?![A-Z0-9])"
    # Letters after the number tell apart the slides of one patient.
    r"|SOB_[BM]_[A-Z]+[-_](?P<BreaKHis>\d\d-\d+))"
)
_HINT = re.compile("TCGA|C3|BR|CO|OV|SOB")
"""Part of every naming, and several times quicker to look for."""
_BARCODE = re.compile(r"TCGA[-_.][A-Z0-9]{2}[-_.][A-Z0-9]{4}|C3[LN]_\d{5}")


def known_patient(text: str) -> tuple[str, str] | None:
    """The patient that the text names, and the naming that it follows."""
    text = text.upper()
    match = _NAMINGS.search(text) if _HINT.search(text) else None
    if not match or not match.lastgroup:
        return None
    return _hyphenated(match[match.lastgroup]), match.lastgroup


def plain_id(text: str) -> str:
    """One spelling for all the ways of writing an ID. Leading zeros are part of it."""
    text = plain(text).strip().upper()
    return _hyphenated(text) if _NAMINGS.fullmatch(text) else text


def with_plain_barcodes(text: str) -> str:
    """Upper-case text, with hyphens in each barcode."""
    return _BARCODE.sub(lambda match: _hyphenated(match[0]), text)


def patient_id(text: str) -> str:
    """As `plain_id`, with the barcode of a sample or slide cut down to its patient."""
    known = known_patient(plain(text))
    return known[0] if known else plain_id(text)


def slide_of_tile(name: str) -> str | None:
    """The slide in the name of a file that `search tile` wrote."""
    match = _tile_name().fullmatch(name) if "__x" in name else None
    return match["name"] if match else None


@cache
def _tile_name() -> re.Pattern[str]:
    from search.slides.folder import TILE_NAME  # it loads the image libraries

    return TILE_NAME


def _hyphenated(barcode: str) -> str:
    return barcode.replace("_", "-").replace(".", "-")
