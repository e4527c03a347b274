"""Pictures of what a registered model looks at."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from search.api import predicting
from search.api.models import classify, decoded, open_model
from search.api.progress import Progress
from search.data.dataset import no_images
from search.data.samples import Excluded, Found, Sample
from search.errors import InputError, some
from search.inference.classifier import Classifier
from search.libraries import load_keras
from search.slides.heatmap import probability_map
from search.tracking import store

TILES_TO_MAP = 2000
"""A map colours only the tiles that were kept, so it takes more of them than a prediction needs."""
TILES_TO_EXPLAIN = 4


@dataclass(frozen=True)
class Explained:
    pictures: list[Path]
    excluded: list[Excluded]


@store.reporting_faults()
def explain(
    model: str,
    paths: Sequence[str | Path],
    out: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    workspace: str | Path = "searches",
    progress: Progress | None = None,
) -> Explained:
    """A Grad-CAM overlay for each image; for a slide, a probability map and overlays of its surest tiles."""
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"--out takes a folder, and '{out}' is a file.")
    classifier = open_model(store.connect(), model).classifier
    settings = {"max_tiles": TILES_TO_MAP, **(settings or {})}
    with predicting.read(classifier, paths, settings, workspace, progress or Progress()) as found:
        if not (pictures := _draw(classifier, found, Path(out))):
            raise no_images(some(paths), found.excluded)
    return Explained(pictures, found.excluded)


def _draw(classifier: Classifier, found: Found, out: Path) -> list[Path]:
    load_keras()
    from search.report.overlays import overlays

    pictures: list[Path] = []

    def save(picture: Image.Image, stem: str) -> None:
        """Under a name that is free: the folder may hold the user's own files."""
        out.mkdir(parents=True, exist_ok=True)
        names = (Path(out, f"{stem}{f'~{number}' if number > 1 else ''}.png") for number in count(1))
        pictures.append(next(name for name in names if not name.exists()))
        picture.save(pictures[-1])

    chosen = [sample for sample in found.samples if sample.modality != "SM"]
    slides: dict[Path, list[tuple[Sample, np.ndarray]]] = defaultdict(list)
    tiles = Found([sample for sample in found.samples if sample.modality == "SM"], found.excluded)
    samples, raw = classify(classifier, tiles)
    for sample, row in zip(samples, classifier.rule("image").calibrate(raw), strict=True):
        slides[sample.source].append((sample, row))
    for slide, scored in slides.items():
        probabilities = np.array([row for _, row in scored])
        files = [sample.path for sample, _ in scored]
        save(probability_map(slide, files, probabilities, classifier.classes), f"{slide.stem}.map")
        surest = np.argsort(-probabilities[:, probabilities.mean(axis=0).argmax()])[:TILES_TO_EXPLAIN]
        chosen += [scored[position][0] for position in surest]

    for batch, images in decoded(classifier, Found(chosen, found.excluded)):
        for sample, picture in zip(batch, overlays(classifier, images), strict=True):
            frame = f".{sample.frame}" if sample.frame else ""
            save(picture, f"{sample.path.stem}{frame}.gradcam")
    return pictures
