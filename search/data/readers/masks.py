"""Segmentation masks that lie beside their images. A mask often gives the label away."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

REASON = "a segmentation mask, by its name or folder"
_MASK = r"(?:mask|seg|segmentation|gt|ground[-_ ]?truth)s?"
_MASK_STEM = re.compile(rf"(.+?)[-_. ]{_MASK}(?:[-_ ]?\d+)?")
_MASK_FOLDER = re.compile(_MASK)
_IMAGE_FOLDER = re.compile(r"(?:image|img)s?")


def among(files: Sequence[Path], roots: Collection[Path]) -> set[Path]:
    """The masks among these images, which were found in or under `roots`."""
    # A parent is slow to make and to hash, so it is made once for each folder.
    by_parts: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in files:
        by_parts[path.parts[:-1]].append(path)
    by_folder = {siblings[0].parent: siblings for siblings in by_parts.values()}
    masks = {mask for siblings in by_folder.values() for mask in _named_after_a_sibling(siblings)}
    return masks.union(_in_mask_folders(by_folder, roots))


def _named_after_a_sibling(siblings: list[Path]) -> Iterator[Path]:
    if not re.search(_MASK, "/".join([path.name for path in siblings]).casefold()):
        return
    stems = [path.stem.casefold() for path in siblings]
    present = set(stems)
    for path, stem in zip(siblings, stems, strict=True):
        if (match := _MASK_STEM.fullmatch(stem)) and match[1] in present:
            yield path


def _in_mask_folders(by_folder: dict[Path, list[Path]], roots: Collection[Path]) -> Iterator[Path]:
    masks: dict[Path, list[Path]] = defaultdict(list)
    images: dict[Path, list[Path]] = defaultdict(list)
    for folder, files in by_folder.items():
        for holder in (folder, *folder.parents):
            if _MASK_FOLDER.fullmatch(holder.name.casefold()):
                masks[holder] += files
            elif _IMAGE_FOLDER.fullmatch(holder.name.casefold()):
                images[holder.parent] += files
    for holder, files in masks.items():
        beside = images.get(holder.parent)
        # At the top, the folder may be a class: its files must also pair up with the images.
        if beside and (holder.parent not in roots or _pair_up(files, beside)):
            yield from files


def _pair_up(masks: list[Path], images: list[Path]) -> bool:
    names = set(map(_bare_name, images))
    return sum(_bare_name(mask) in names for mask in masks) > len(masks) / 2


def _bare_name(path: Path) -> str:
    """The same for `7.jpg`, `img_7.jpg`, `7_mask.png` and `mask_7.png`."""
    return re.sub(rf"{_MASK}|{_IMAGE_FOLDER.pattern}|[-_. ]", "", path.stem.casefold())
