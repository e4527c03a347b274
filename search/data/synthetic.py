"""The demo's data: synthetic H&E-like patches in five grades.

Nuclei grow larger and less regular with grade. Patients differ in stain, in cell density and in how typical
of their grade they are, so neighbouring grades overlap and colour alone tells little.
"""

from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock
from PIL import Image

PATIENTS = (30, 24, 18, 14, 10)
"""For each grade."""
PATIENT_PATTERN = r"^(synthetic\d+)_"
SIZE = 64
HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])


def cached(cache: Path) -> Path:
    folder = cache / "synthetic"
    with FileLock(cache / "synthetic.lock"):
        if not folder.exists():
            write(cache / ".synthetic").rename(folder)
    return folder


def write(folder: Path, patients: tuple[int, ...] = PATIENTS, images: int = 12, seed: int = 0) -> Path:
    """Class folders `grade0` and up, with `images` patches for each patient."""
    rng = np.random.default_rng(seed)
    for patient, grade in enumerate(np.repeat(range(len(patients)), patients)):
        severity = grade + rng.normal(0, 0.18)
        stains = (
            np.stack([HAEMATOXYLIN, EOSIN]) * rng.lognormal(0, 0.18, (2, 1)) * rng.lognormal(0, 0.08, (2, 3))
        )
        crowding = rng.lognormal(0, 0.2)
        (folder / f"grade{grade}").mkdir(parents=True, exist_ok=True)
        for image in range(images):
            amounts = _tissue(severity + rng.normal(0, 0.12), crowding, rng)
            light = 255 * np.exp(-amounts @ stains) + rng.normal(0, 3, (SIZE, SIZE, 3))
            path = folder / f"grade{grade}" / f"synthetic{patient:03}_{image:02}.png"
            Image.fromarray(light.clip(0, 255).astype(np.uint8)).save(path, compress_level=1)
    return folder


def _tissue(severity: float, crowding: float, rng: np.random.Generator) -> np.ndarray:
    """The amounts of haematoxylin and eosin, (SIZE, SIZE, 2)."""
    radius = 2.2 * 1.3**severity
    irregularity = 0.03 + 0.05 * max(severity, 0)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    nuclei = np.zeros((SIZE, SIZE), np.uint8)
    for _ in range(2 + rng.poisson(crowding * 110 / radius**1.5)):
        lobes = sum(
            rng.normal(0, irregularity / 2) * np.cos(n * angles + rng.uniform(0, 7)) for n in (2, 3, 5)
        )
        reach = radius * rng.lognormal(0, irregularity) * (1 + lobes)
        outline = rng.uniform(0, SIZE, 2) + (reach * [np.cos(angles), np.sin(angles)]).T
        cv2.fillPoly(nuclei, [(outline * 16).astype(np.int32)], rng.uniform(150, 255), cv2.LINE_AA, shift=4)
    chromatin = nuclei / 255 * (1.5 + 0.25 * _texture(0.8, rng))
    stroma = (0.45 + 0.2 * _texture(3, rng)).clip(0)
    return np.stack([0.1 + chromatin, stroma * (1 - nuclei / 400)], axis=-1)


def _texture(scale: float, rng: np.random.Generator) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.normal(size=(SIZE, SIZE)), (0, 0), scale)
    return noise / noise.std()
