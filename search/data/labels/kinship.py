"""Signs, in folders and names, that slides without a patient ID share patients."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from search.data.labels.entries import Entry
from search.data.labels.suggestions import FEWEST_PATIENTS, NAME_PATTERNS, NUMBERED_PATIENT
from search.errors import InputError, some

OWN_PATIENT_BY_NAME = r"^(.+?)(?:__x\d+_y.*)?$"
OWN_PATIENT_BY_PATH = r"^(.+/.+?)(?:__x\d+_y.*)?$"
"""Patterns by which the user states that each slide is its own patient."""

# A block, section or stain: _A1, -2, _HE, or the B of 1042B.
_PART = r"(?:[-_ ]+(?:[A-Za-z&]+\d?\d?|\d{1,3})|(?<=\d)[A-Za-z]\d?\d?)"
_END = r"(?:__x\d.*|\.\w+)?$"
_ID_THEN_PARTS = (
    # The coarsest first: a patient taken for several is the leak.
    *(rf"^(.+?){_PART}{{0,{most}}}{_END}" for most in (3, 2, 1)),
    r"^(.+?)[-_ ][A-Z]\d\d?[-_ .]",  # then a scanner's date or the like
    rf"^[^_]*\d_(.+?){_PART}{_END}",  # after a serial number
)
_BLOCK = re.compile(r"[-_ ]+[A-Za-z]\d?\d?")
# Groups larger than this are sites or years, and rarer sharing than this is chance among short hashes.
_MOST_SLIDES, _LEAST_SHARING = 20, 0.02


@dataclass(frozen=True)
class _Grouping:
    pattern: str
    groups: dict[str, list[Entry]]
    shared: list[Entry]
    """Slides that seem to be of one patient."""


def refuse_shared_patients(entries: list[Entry]) -> None:
    """Stops if these tiles' slides seem to share patients, offering a pattern for either case."""
    slides = list({entry.slide or entry.slide_name: entry for entry in entries}.values())
    signs = [*_numbered(slides), *_by_folder(slides), *_by_name(slides)]
    if not signs:
        return
    sign = next((sign for sign in signs if len(sign.groups) >= FEWEST_PATIENTS), signs[0])
    first, second = ("/".join((*_home(slide), slide.slide_name or "")) for slide in sign.shared[:2])
    namesakes = len({slide.slide_name for slide in slides}) < len(slides)
    own = OWN_PATIENT_BY_PATH if namesakes and all(slide.folders for slide in slides) else OWN_PATIENT_BY_NAME
    raise InputError(
        f"The slides {first} and {second} seem to be of one patient, and no patient ID was found.\n"
        "Scores hold on new patients only if each patient's slides stay together, so give one of:\n"
        f"  --patient '{sign.pattern}'\n"
        f"      if the {len(slides):,} slides are of {len(sign.groups):,} patients ({some(sign.groups, 2)})\n"
        f"  --patient '{own}'\n"
        "      if each slide is of a different patient\n"
        "  --patient with a pattern of your own, or a column of the --labels table"
    )


def _numbered(slides: list[Entry]) -> Iterator[_Grouping]:
    groups = _groups(NUMBERED_PATIENT, slides)
    for group in groups.values():
        if len(distinct := {slide.slide_name: slide for slide in group}) > 1:
            yield _Grouping(NUMBERED_PATIENT, groups, list(distinct.values()))
            return


def _by_folder(slides: list[Entry]) -> Iterator[_Grouping]:
    # Without labels, a patient's folder cannot be told from a class's.
    homes = {slide: _home(slide) for slide in slides if slide.label}
    for depth in range(max(map(len, homes.values()), default=0)):
        folders: dict[str, list[Entry]] = defaultdict(list)
        for slide, home in homes.items():
            folders[home[depth].strip().casefold() if depth < len(home) else ""].append(slide)
        shared = [group for name, group in folders.items() if name and len(group) > 1]
        if shared and not _follow_the_classes(folders):
            # Below the top, a slide that lies loose is named by its own file or folder of tiles.
            pattern = f"^{'[^/]+/' * depth}([^/]+){'' if depth else '/'}"
            yield _Grouping(pattern, _groups(pattern, slides), shared[0])


def _by_name(slides: list[Entry]) -> Iterator[_Grouping]:
    for pattern in _ID_THEN_PARTS:
        groups = _groups(pattern, slides)
        shared = [group for patient, group in groups.items() if _are_parts_of(patient, group)]
        if (
            len(groups) >= max(FEWEST_PATIENTS, len(slides) / _MOST_SLIDES)
            and sum(map(len, groups.values())) >= 0.9 * len(slides)
            and len(shared) > 1
            and sum(map(len, shared)) >= _LEAST_SHARING * len(slides)
            and not _follow_the_classes(groups)
        ):
            plainer = (other for other in NAME_PATTERNS if _groups(other, slides) == groups)
            yield _Grouping(next(plainer, pattern), groups, shared[0])


def _are_parts_of(patient: str, slides: list[Entry]) -> bool:
    """Whether the names differ after the ID. A word with serial numbers, as in `lung_001`, is no ID."""
    endings = {(slide.slide_name or "").upper().partition(patient)[2] for slide in slides}
    return len(endings) > 1 and (any(map(str.isdigit, patient)) or all(map(_BLOCK.fullmatch, endings)))


def _follow_the_classes(groups: dict[str, list[Entry]]) -> bool:
    """Whether class and side decide the group, as they do for their own folders and for one around all."""
    seen = {(slide.label, slide.side, name) for name, group in groups.items() for slide in group}
    folded = {((label or "").strip().casefold(), side, name) for label, side, name in seen}
    return len(folded) == len({(label, side) for label, side, _ in folded})


def _groups(text: str, slides: list[Entry]) -> dict[str, list[Entry]]:
    """The patients that `--patient` would make of this pattern."""
    pattern = re.compile(text)
    groups: dict[str, list[Entry]] = defaultdict(list)
    for slide in slides:
        if match := slide.search(pattern):
            groups[match[1].upper()].append(slide)
    return groups


def _home(slide: Entry) -> tuple[str, ...]:
    """The slide's folders, less the one that `search tile` made for its tiles."""
    own = slide.sample.modality != "SM" and slide.folders[-1:] == (slide.slide_name,)
    return slide.folders[:-1] if own else slide.folders
