"""A plain pydicom loop: FOLDER SIZE. Each slice gets lung, soft tissue and bone windows, and is resized."""

import sys
from pathlib import Path

import cv2
import numpy as np
import pydicom

WINDOWS = ((-600, 1500), (40, 400), (400, 1800))

size = int(sys.argv[2])
images, patients = [], []
for path in sorted(Path(sys.argv[1]).rglob("*.dcm")):
    dataset = pydicom.dcmread(path)
    units = dataset.pixel_array.astype(np.float32)
    units *= float(dataset.RescaleSlope)
    units += float(dataset.RescaleIntercept)
    units.clip(-1000, out=units)
    shades, channels = np.empty_like(units), []
    for centre, width in WINDOWS:
        np.subtract(units, centre - width / 2, out=shades)
        shades *= 255 / width
        channels.append(shades.clip(0, 255, out=shades).round(out=shades).astype(np.uint8))
    images.append(cv2.resize(cv2.merge(channels), (size, size), interpolation=cv2.INTER_AREA))
    patients.append(dataset.PatientID)
print(len(images), len(set(patients)), sum(int(image[::8, ::8].sum()) for image in images))
