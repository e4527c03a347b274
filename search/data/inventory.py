"""A list of what a data set held, from which any later change can be named."""

from collections import Counter, defaultdict
from pathlib import Path

from search.data.dataset import Dataset
from search.errors import some
from search.phrases import counted
from search.storage import read_csv, write_csv

FACTS = {"digest": "other pixels", "label": "another label", "patient": "another patient ID"}


def save(dataset: Dataset, path: Path) -> None:
    write_csv(path, [("file", *FACTS), *_rows(dataset)])


def changes(dataset: Dataset, path: Path) -> list[str]:
    """How the data differs from the list at `path`, in words."""
    before = _by_image([tuple(row.values()) for row in read_csv(path)])
    now = _by_image(_rows(dataset))
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for image in sorted(before.keys() | now.keys()):
        if image not in before or image not in now:
            files["new" if image in now else "missing or left out"][image[0]] = None
        for change, was, current in zip(
            FACTS.values(), before.get(image, ()), now.get(image, ()), strict=False
        ):
            if was != current:
                files[f"with {change}"][image[0]] = None
    return [f"{counted(len(names), 'file')} {change}: {some(names)}" for change, names in files.items()]


def _rows(dataset: Dataset) -> list[tuple[str, ...]]:
    root = f"{dataset.root}/"
    return [
        (
            str(one.source).removeprefix(root).encode(errors="replace").decode(),
            digest,
            str(one.label),
            one.patient or "",
        )
        for one, digest in zip(dataset.samples, dataset.digests.tolist(), strict=True)
    ]


def _by_image(rows: list[tuple[str, ...]]) -> dict[tuple[str, int], tuple[str, ...]]:
    """A slide or a multi-frame file holds many images, which are told apart by their order."""
    seen: Counter[str] = Counter()
    images = {}
    for file, *facts in rows:
        images[file, seen[file]] = tuple(facts)
        seen[file] += 1
    return images
