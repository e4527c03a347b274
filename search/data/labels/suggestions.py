"""Finding a `--patient` pattern to offer. It is never applied unasked: only the user knows the names."""

import re
from collections import defaultdict

from search.data.labels.entries import Entry
from search.errors import some

NUMBERED_PATIENT = r"(?i)(?:patient|subject|case)[-_ ]?(\d+)"
NAME_PATTERNS = (
    r"^([0-9a-f]{32})_",
    NUMBERED_PATIENT,
    r"^(\d+)_",
    r"^([^_]+)_",
    r"^([^_]+_[^_]+)_",
    r"^([^-]+)-",
    r"^([^-]+-[^-]+)-",
    r"^([^ ]+) ",
    r"^[^_]+_([^_]+)_",
)
_FOLDER_PATTERN = r"([^/]+)/[^/]+$"
FEWEST_PATIENTS = 4


def how_to_give_patients(entries: list[Entry]) -> str:
    """Lines that end a message about missing patient IDs."""
    return (
        "  --patient REGEX   a pattern whose first group is the ID in a file's name or path\n"
        "  --patient COLUMN  a column of the --labels table\n"
        "  --patient none    every image is of a different patient" + suggestion(entries)
    )


def suggestion(entries: list[Entry]) -> str:
    """A line that offers the first pattern that puts all files into plausible groups, or nothing."""
    for pattern in (_FOLDER_PATTERN, *NAME_PATTERNS):
        if patients := _groups(re.compile(pattern), entries):
            return (
                f"\nThe names suggest --patient '{pattern}', which gives {len(patients):,} patients "
                f"({some(patients, 2)}). Use it if these are patients."
            )
    return ""


def _groups(pattern: re.Pattern[str], entries: list[Entry]) -> list[str]:
    labels: dict[str, set[str | None]] = defaultdict(set)
    for entry in entries:
        match = pattern.search(entry.relative if pattern.pattern == _FOLDER_PATTERN else entry.name)
        if not match:
            return []
        labels[match[1]].add(entry.label)
    classes = set().union(*labels.values())
    # As many groups as classes are the classes; as many as files are serial numbers.
    plausible = max(FEWEST_PATIENTS, len(classes) + 1) <= len(labels) <= len(entries) / 1.5
    return list(labels) if plausible else []
