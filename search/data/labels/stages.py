"""AJCC stages in their usual spellings, and the order of stages and grades."""

import re
from collections.abc import Collection

from search.data.labels.spelling import plain

Rank = tuple[float, ...]

_NUMERALS = ("0", "I", "II", "III", "IV", "V")
_STAGE = re.compile(
    r"(?:AJCC|FIGO|UICC)?(?:PATHOLOGIC(?:AL)?|CLINICAL|Y?[PC])?(?:STAGE|STADIUM|STG|ST)?[PC]?"
    r"(?P<main>IV|I{1,3}|[0-4])(?P<sub>[A-C][1-3]?|I?S|)(?:NOS)?"
)
_NUMBER = r"(?P<number>\d+|iv|v|i{1,3})(?: ?\+ ?(?P<second>\d))?(?P<sub>[a-d]\d?)?"
_GRADE = re.compile(
    rf"(?:.* )?(?:grade(?: ?group)?|gleason(?: ?(?:score|pattern|grade))?|isup|who|fuhrman|gg|gs|g|[pc]?[tn])"
    rf" ?{_NUMBER}"
)
_BARE = re.compile(_NUMBER)
_PLAIN_GRADE = re.compile(r"(?:grade|g)? ?(\d|iv|v|i{1,3})")
_GRADED_COLUMN = re.compile(r"(?i)grad(?:e|ing)|stag(?:e|ing)|gleason|isup|fuhrman")
_HEALTHY_WORD = r"(?<!ab)normal|benign|(?<!un)healthy|negative|control"
_HEALTHY = re.compile(rf"(?:\d+ )?(?:{_HEALTHY_WORD}|non? ?(?:cancer(?:ous)?|tumou?r))")
_SOUNDS_HEALTHY = re.compile(rf"{_HEALTHY_WORD}|^no(?:n|t|\b)")
_WORDS = {
    **dict.fromkeys(("low", "early", "well", "mild"), 1),
    **dict.fromkeys(("intermediate", "moderate", "moderately", "medium"), 2),
    **dict.fromkeys(("high", "late", "advanced", "poor", "poorly", "severe"), 3),
}


def stage(text: str) -> tuple[str, str] | None:
    """The stage and sub-stage: 'stage 3a' gives ('III', 'A')."""
    match = _STAGE.fullmatch(re.sub(r"[\s_.:,()-]", "", plain(text).upper().removesuffix(".0")))
    return (_NUMERALS[_number(match["main"])], match["sub"]) if match else None


def are_stages(labels: Collection[str], column: str | None) -> bool:
    """Whether the labels are stages. A bare 1 or 2 is one only in a column that says so."""
    stages = [label for label in labels if stage(label)]
    name = (column or "").casefold()
    if any("stag" in label.casefold() for label in stages):
        return True
    if re.search(r"grad|(?<![a-z])[pc]?[tnm][ _-]?stag", name):
        return False
    if re.search("stag|stadium|ajcc|figo|uicc", name):
        return bool(stages)
    return len(stages) == len(labels) and all(label.strip()[0] in "Ii" for label in stages)


def stage_rank(text: str) -> Rank | None:
    found = stage(text)
    return (_NUMERALS.index(found[0]), *map(ord, found[1])) if found else None


def is_graded(column: str | None) -> bool:
    return bool(_GRADED_COLUMN.search(column or ""))


def plain_grade(text: str) -> int | None:
    """The number that G2, 'Grade II' and 2 all stand for."""
    match = _PLAIN_GRADE.fullmatch(_spaced(text))
    return _number(match[1]) if match else None


def grade_rank(text: str, column: str | None) -> Rank | None:
    """Sorts grades from the mildest. Gleason 3+4 comes before 4+3, and both before 4+4."""
    text = _spaced(text)
    match = _GRADE.fullmatch(text) or (_BARE.fullmatch(text) if is_graded(column) or "+" in text else None)
    if match:
        first = _number(match["number"])
        return (first + int(match["second"] or 0), first, *map(ord, match["sub"] or ""))
    word = re.sub(r" ?(?:grade|stage|risk|differentiated)$", "", text)
    return (_WORDS[word],) if word in _WORDS else None


def is_healthy(text: str) -> bool:
    """Whether the class comes before every grade."""
    return _HEALTHY.fullmatch(_spaced(text)) is not None


def sounds_healthy(text: str) -> bool:
    """Whether, of two classes, this is likely the one without the finding: `HPV negative`, `non-IDC`."""
    return _SOUNDS_HEALTHY.search(_spaced(text)) is not None


def _spaced(text: str) -> str:
    return " ".join(re.split(r"[\s_-]+", plain(text).casefold())).strip().removesuffix(".")


def _number(text: str) -> int:
    return int(text) if text.isdigit() else _NUMERALS.index(text.upper())
