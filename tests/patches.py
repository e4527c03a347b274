"""Small folders of random patches."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from search.data import dataset
from search.data.samples import Reading
from search.space.data import DataSettings
from search.space.tiles import TileSettings

PATTERN = r"^(p\d+)_"


def texture(seed, size=48):
    coarse = np.random.default_rng(seed).integers(40, 220, (12, 12, 3), np.uint8)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, quality=90)
    return path


def write_patients(root, patients, images=2, first=0):
    """`patients` maps a folder to how many it has. They are numbered on from `first`."""
    for folder, count in patients.items():
        for patient in range(first, first + count):
            for image in range(images):
                save(root / folder / f"p{patient}_{image}.png", texture([patient, image]))
        first += count
    return root


def reading(cache):
    return Reading(DataSettings(), TileSettings(), Path(cache))


def load(root, patient=PATTERN, say=None):
    settings = Reading(DataSettings(), TileSettings(), root.parent / "cache", say or (lambda _: None))
    return dataset.load(root, dataset.DataOptions(root, patient=patient), settings, 0)
