"""Differences between texts that their writer cannot see, or does not mean."""

import re
import unicodedata

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def plain(text: str) -> str:
    """For comparing: one form of each accent, space, dash and full-width letter, and nothing invisible."""
    if text.isascii():
        return text
    return _DASHES.sub("-", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))


def shown(name: str) -> str:
    """A class's name, tidied without changing how it looks."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def class_key(name: str) -> str:
    """Equal for `Clear cell`, `clear_cell` and `clear-cell.`, but not for `HER2+` and `HER2-`."""
    return re.sub(r"[\s_]|(?<=[a-z])-(?=\w)|(?<=\w)\.\s*$", "", plain(name).casefold())
