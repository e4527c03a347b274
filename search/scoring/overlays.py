"""Grad-CAM of a whole classifier, drawn beside the image that it explains."""

from collections.abc import Iterator

import cv2
import keras
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from search.inference.classifier import Classifier
from search_models.gradcam import gradcam

SIDE = 320
CAPTION = 28
BATCH = 16


def overlays(classifier: Classifier, images: np.ndarray) -> Iterator[Image.Image]:
    """For each image, at the classifier's `store_size`: the evidence for the class that is predicted."""
    for start in range(0, len(images), BATCH):
        batch = images[start : start + BATCH]
        probabilities = classifier.predict(batch)
        predicted = probabilities.argmax(axis=1)
        for image, heat, label, row in zip(
            batch, _heat(classifier, batch, predicted), predicted, probabilities, strict=True
        ):
            yield _draw(image, heat, f"{classifier.classes[label]}: {row[label]:.2f}")


def _heat(classifier: Classifier, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The maps of all folds of all members, averaged as their predictions are."""
    total = np.zeros((len(images), SIDE, SIDE), np.float32)
    for member in classifier.members:
        for fold in member.folds:
            network = fold if member.frozen is None else keras.Sequential([member.frozen, fold])
            maps = gradcam(network, member.resized(images).astype(np.uint8), classes).astype(np.float32)
            total += (
                member.weight / len(member.folds) * np.array([cv2.resize(one, (SIDE, SIDE)) for one in maps])
            )
    return total / total.max(axis=(1, 2), keepdims=True).clip(1e-9)


def _draw(image: np.ndarray, heat: np.ndarray, caption: str) -> Image.Image:
    plain = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    grey = cv2.cvtColor(plain, cv2.COLOR_RGB2GRAY)[..., None]
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    picture = Image.new("RGB", (2 * SIDE, SIDE + CAPTION), "white")
    picture.paste(Image.fromarray(np.hstack([plain, (0.45 * grey + 0.55 * colours).astype(np.uint8)])))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    pen.text((6, SIDE + 5), caption, "black", font)
    pen.text((SIDE + 6, SIDE + 5), "Grad-CAM: brighter is more evidence", "black", font)
    return picture
