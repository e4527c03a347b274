"""Failures that a user can act on. The command prints their message and exits with their code."""

import difflib
import re
from collections.abc import Iterable


class SearchError(Exception):
    """The work could not be done."""

    exit_code = 1


class InputError(SearchError):
    """A file, option or setting is wrong; the message says which, and what to do."""

    exit_code = 2


class NoModel(SearchError):
    """Every trial has ended, and none is complete."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name closest to a wrong one."""
    by_folded = {option.casefold(): option for option in valid}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {some(by_folded.values(), 30)}."


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def first_line(error: Exception) -> str:
    """Another library's failure, in few enough words to quote, and without the password of any URL in it."""
    return f"{type(error).__name__}: " + without_passwords(str(error).strip().partition("\n")[0])


def without_passwords(text: str) -> str:
    return re.sub(r"(://[^:/\s]*:)\S+(?=@)|(password=)[^&\s]+", r"\1\2***", text)
