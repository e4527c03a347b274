"""Grad-CAM of a whole classifier, drawn beside the image that it explains."""

from collections.abc import Iterator
from typing import Any

import cv2
import keras
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from search.errors import SearchError
from search.inference.classifier import Classifier
from search.inference.member import Member
from search_models.gradcam import gradcam

SIDE = 320
CAPTION = 28
BATCH = 16


class Unexplainable(SearchError):
    """A user's own network need not have feature maps."""


def overlays(classifier: Classifier, images: np.ndarray, quick: bool = False) -> Iterator[Image.Image]:
    """For each image, at the classifier's `store_size`: the evidence for the class that is predicted.

    The maps of all folds and members are averaged, or if `quick`, the weightiest member's first is taken.
    """
    weighted = sorted(
        zip(classifier.combination.weights, classifier.members, strict=True), key=lambda pair: -pair[0]
    )
    networks = [
        (weight, member, fold)
        for weight, member in weighted[: 1 if quick else None]
        for fold in ([member.first_fold] if quick else member.folds)
    ]
    rule = classifier.rule("image")
    for start in range(0, len(images), BATCH):
        batch = images[start : start + BATCH]
        probabilities = rule.calibrate(classifier.predict(batch))
        predicted = rule.decide(probabilities)
        heat: Any = sum(weight * _heat(member, fold, batch, predicted) for weight, member, fold in networks)
        for image, one, label, row in zip(batch, heat, predicted, probabilities, strict=True):
            yield _draw(image, one / max(one.max(), 1e-9), f"{classifier.classes[label]}: {row[label]:.2f}")


def _heat(member: Member, fold: keras.Model, images: np.ndarray, classes: np.ndarray) -> Any:
    network = fold if member.frozen is None else keras.Sequential([member.frozen, fold])
    try:
        maps = gradcam(network, member.resized(images), classes).astype(np.float32)
    except ValueError as error:
        raise Unexplainable(f"Grad-CAM cannot be drawn for this model: {error}") from error
    return np.array([cv2.resize(one, (SIDE, SIDE)) for one in maps])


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
