"""Opening a registered model, and running it over samples."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from search.data import pixels
from search.data.samples import Excluded, Found, Sample
from search.errors import InputError
from search.inference import ARTIFACT, MANIFEST
from search.inference.classifier import Classifier
from search.libraries import load_keras
from search.storage import read_json
from search.tracking import registry

CHUNK = 512


@dataclass(frozen=True)
class Opened:
    version: ModelVersion
    folder: Path
    """The whole MLflow model."""
    classifier: Classifier


def open_model(client: MlflowClient, reference: str) -> Opened:
    version = registry.resolve(client, reference)
    folder = registry.download(client, version)
    if not (inside := folder / "artifacts" / ARTIFACT).is_dir():
        raise InputError(f"Version {version.version} of '{version.name}' was not registered by a search.")
    read_json(inside / MANIFEST)  # refuses a format from a later release
    return Opened(version, folder, _classifier(inside))


@lru_cache(maxsize=2)
def _classifier(folder: Path) -> Classifier:
    """A version never changes, so a script that predicts again need not load its networks again."""
    classifier = Classifier(folder)
    if any(member.needs_keras for member in classifier.members):
        load_keras()
    return classifier


def known_modalities(classifier: Classifier) -> set[str | None]:
    """Plain images and tiles may show anything, but a scan of a kind that training never saw is a mistake."""
    return {None, "SM", *classifier.manifest["modalities"]}


def decoded(classifier: Classifier, found: Found) -> Iterator[tuple[list[Sample], np.ndarray]]:
    """Batches of samples with their pixels. Those that cannot be decoded join `found.excluded`."""

    def usable() -> Iterator[tuple[Sample, np.ndarray]]:
        results = pixels.decoded(found.samples, classifier.store_size, classifier.ct_window)
        for sample, result in zip(found.samples, results, strict=True):
            if isinstance(result, str):
                found.excluded.append(Excluded(sample.source, result))
            else:
                yield sample, result[0]

    pairs = usable()
    with ThreadPoolExecutor(1) as ahead:  # the next batch is decoded while this one is used
        coming = ahead.submit(list, islice(pairs, CHUNK))
        while batch := coming.result():
            coming = ahead.submit(list, islice(pairs, CHUNK))
            yield [sample for sample, _ in batch], np.stack([image for _, image in batch])


def classify(classifier: Classifier, found: Found) -> tuple[list[Sample], np.ndarray]:
    """The samples that could be decoded, and their uncalibrated probabilities."""
    samples: list[Sample] = []
    parts = [np.empty((0, len(classifier.classes)))]
    for batch, images in decoded(classifier, found):
        samples += batch
        parts.append(classifier.predict(images))
    return samples, np.concatenate(parts)
