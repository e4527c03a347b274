"""The user's own training, validation and test folders."""

import re
from collections import Counter

from search.data.labels.entries import Entry
from search.data.samples import Side

_SIDES: dict[str, Side] = {
    **dict.fromkeys(("train", "training"), "training"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "tests", "testing", "holdout", "heldout"), "test"),
}
_FILLER = re.compile(r"(?:data|dataset|set|images|imgs|split|folder)$")


def find_sides(entries: list[Entry]) -> int | None:
    """Sets each entry's side. Returns the depth of the folders that name the sides, if there are any."""
    counts = Counter(entry.folders for entry in entries)
    for depth in range(max(map(len, counts))):
        sides = sides_among({folders[depth] for folders in counts if len(folders) > depth})
        side_of = {folders: sides.get(folders[depth]) for folders in counts if len(folders) > depth}
        inside = sum(counts[folders] for folders, side in side_of.items() if side)
        # Further down, a lone folder called "test" is more likely somebody's series or scratch folder.
        if inside and (depth == 0 or inside > len(entries) / 2 or len(set(sides.values())) > 1):
            has_training = "training" in sides.values()
            for entry in entries:
                entry.side = side_of.get(entry.folders)
                if entry.side is None and has_training:
                    entry.reason = "outside the training, validation and test folders"
            return depth
    return None


def sides_among(names: set[str]) -> dict[str, Side]:
    plain: dict[str, Side] = {}
    decorated: dict[str, Side] = {}
    for name in names:
        text = re.sub(r"(h[oe]ld)[-_ ]out", r"\1out", name.casefold())
        words = [word for word in (_FILLER.sub("", word) for word in re.findall(r"[^\W\d_]+", text)) if word]
        sides = {_SIDES[word] for word in words if word in _SIDES}
        if len(sides) == 1:
            (plain if len(words) == 1 else decorated)[name] = sides.pop()
    # "kidney_test" is a side next to "kidney_train"; "Pap test positive" on its own is a class.
    together = plain | decorated
    return together if "training" in together.values() and len(together) > 1 else plain
