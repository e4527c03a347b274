"""Which samples a registered model trained on, told from the keyed hashes that it carries."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from search.data import pixels
from search.data.samples import Sample
from search.inference import MET
from search.inference.poses import posed
from search.splits.splitting import patient_key
from search.storage import read_json
from search.workspace import Workspace


class Met:
    def __init__(self, classifier: Path, workspace: Workspace) -> None:
        self._stored, self._workspace = read_json(classifier / MET), workspace
        self.checkable: bool = self._stored["key"] == workspace.key_id
        self.patients_known: bool = self._stored["patients_known"]

    def tested_on(self, samples: Sequence[Sample]) -> set[str]:
        """The keyed hashes of these samples' patients that were in the model's own test set."""
        hashes = self._workspace.pseudonyms(filter(None, map(patient_key, samples)))
        return set(self._stored["test"]["patients"]).intersection(hashes)

    def trained_on(self, samples: Sequence[Sample], ct_window: str) -> np.ndarray:
        """A mask of training images, flipped or turned too, and of all images of a patient it trained on."""
        patients, images = (set(self._stored["training"][kind]) for kind in ("patients", "images"))
        owners = [patient_key(sample) or str(position) for position, sample in enumerate(samples)]
        hashes = self._workspace.pseudonyms(owners)
        met = {
            owner
            for owner, one, sample in zip(owners, hashes, samples, strict=True)
            if sample.patient and one in patients
        }
        for owner, sample in zip(owners, samples, strict=True):
            if owner not in met:
                image = pixels.read(sample, ct_window)
                copies = self._workspace.pseudonyms(
                    pixels.content_digest(posed(image, pose)) for pose in range(8)
                )
                met |= {owner} if images.intersection(copies) else set()
        return np.array([owner in met for owner in owners], bool)
