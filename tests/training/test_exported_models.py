import json

import numpy as np

from search.inference import MANIFEST
from search.inference.classifier import Classifier
from search.inference.images import resize
from search.training import networks, records
from search.training.export import export_member

MEMBERS = [
    {"model": "rccgnet", "image_size": 32, "width": 8, "scr": False},
    {"model": "cnn", "image_size": 48, "filters": 4},
]


def test_an_ensemble_is_one_model_whatever_size_each_member_takes(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    expected = np.zeros((3, 2))
    for number, (values, weight) in enumerate(zip(MEMBERS, (0.75, 0.25), strict=True)):
        folds = [tmp_path / f"{number}-{fold}.npz" for fold in range(2)]
        resized = np.array([resize(image, values["image_size"]) for image in images], "float32")
        for fold in folds:
            network = networks.build(values, 2).whole
            records.save_weights(fold, network.get_weights())
            expected += weight / 4 * np.add(network(resized), network(resized[:, :, ::-1]))
        export_member(values, 2, folds, tmp_path / str(number))
    manifest = {
        "classes": ["a", "b"],
        "store_size": 64,
        "data": {"ct_window": "auto"},
        "members": [{"folder": str(number), "poses": [0, 4]} for number in range(2)],
        "combination": {"method": "weighted", "weights": [0.75, 0.25]},
    }
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    np.testing.assert_allclose(Classifier(tmp_path).predict(images), expected, atol=1e-5)
