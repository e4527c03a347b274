import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

from search.inference import MANIFEST, compiling, member
from search.inference.classifier import Classifier
from search.inference.images import resize
from search.inference.member import GRAPH_FILE, Member
from search.training import networks
from search.training.export import export_member
from search_models import FAMILIES, fusing
from tiny_backbone import save_tiny_backbone

MEMBERS = [
    {"model": "rccgnet", "image_size": 32, "width": 8, "scr": False},
    {"model": "cnn", "image_size": 48, "filters": 4},
]
SMALL = {"image_size": 32, "width": 8, "stages": 2, "blocks": 1, "filters": 4, "lstm_units": 4, "branches": 2}
IMAGES = np.random.default_rng(0).integers(0, 256, (37, 64, 64, 3), np.uint8)
OWN_MODEL = """
import keras, keras_tuner

class Odd(keras.Layer):
    def call(self, x):
        return {}

class Mine(keras_tuner.HyperModel):
    def build(self, hp):
        pixels = keras.Input((32, 32, 3))
        x = keras.layers.GlobalAveragePooling2D()(Odd()(keras.layers.Rescaling(1 / 255)(pixels)))
        return keras.Model(pixels, keras.layers.Dense(2, activation="softmax")(x))
"""


def export(values, folder, folds=2):
    """Returns the mean of what the folds' own networks say of `IMAGES` and their mirror images."""
    rng, answers = np.random.default_rng(0), []
    resized = np.array([resize(image, values["image_size"]) for image in IMAGES], "float32")
    files = [folder.with_name(f"{folder.name}-{fold}.npz") for fold in range(folds)]
    network = networks.build(values, 2)
    for file in files:
        # Moves every weight from its first value, so that no bias or normalisation is the identity.
        weights = [one + rng.uniform(0, 0.02, one.shape) for one in network.trained.get_weights()]
        network.trained.set_weights(weights)
        np.savez(file, *network.trained.get_weights())
        answers += np.split(np.asarray(network.whole(np.concatenate([resized, resized[:, :, ::-1]]))), 2)
    export_member(values, 2, files, IMAGES[:2], folder)
    return np.mean(answers, axis=0)


def own_model(folder, expression):
    (folder / "mine.py").write_text(OWN_MODEL.format(expression))
    return {"model": f"{folder / 'mine.py'}:Mine", "image_size": 32}


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(member, "GPU_DRIVERS", ())


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """Its folder, and the right answers. One member is refitted."""
    folder = tmp_path_factory.mktemp("ensemble")
    expected = 0.75 * export(MEMBERS[0], folder / "0") + 0.25 * export(MEMBERS[1], folder / "1", folds=1)
    manifest = {
        "classes": ["a", "b"],
        "store_size": 64,
        "data": {"ct_window": "auto"},
        "members": [{"folder": str(number), "poses": [0, 4]} for number in range(2)],
        "combination": {"method": "weighted", "weights": [0.75, 0.25]},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder, expected


def test_an_ensemble_is_one_model_whatever_size_each_member_takes(ensemble):
    folder, expected = ensemble
    np.testing.assert_allclose(Classifier(folder).predict(IMAGES), expected, atol=1e-5)


def test_answers_do_not_depend_on_how_many_images_or_threads_there_are(ensemble, monkeypatch):
    monkeypatch.setattr(member, "POSED_PIXELS", 30 * 48**2)
    (folder, expected), counts = ensemble, [1, 2, 3, 16, 17, 37] * 2
    classifier = Classifier(folder)
    with ThreadPoolExecutor(4) as threads:
        for answer in threads.map(classifier.predict, (IMAGES[:count] for count in counts)):
            np.testing.assert_allclose(answer, expected[: len(answer)], atol=1e-5)


def test_a_member_without_a_graph_predicts_the_same_through_keras(ensemble, monkeypatch):
    monkeypatch.setattr(member, "GRAPH_FILE", "absent.xml")
    folder, expected = ensemble
    np.testing.assert_allclose(Classifier(folder).predict(IMAGES), expected, atol=1e-5)


@pytest.mark.parametrize("gpu", [True, False])
def test_keras_predicts_if_it_has_a_gpu(ensemble, monkeypatch, gpu):
    monkeypatch.setattr(member, "GPU_DRIVERS", (ensemble[0],))
    monkeypatch.setattr(member, "_keras_has_gpu", lambda: gpu)
    opened = Member(ensemble[0] / "1", [0])
    opened.predict(IMAGES[:1])
    assert ("folds" in vars(opened)) == (gpu or keras.backend.backend() != "tensorflow")


on_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only it is compiled")


@on_tensorflow
def test_a_compiled_model_imports_neither_keras_nor_telemetry(ensemble):
    script = """
import sys, numpy, pathlib
from search.inference import classifier, member
member.GPU_DRIVERS = ()
classifier.Classifier(pathlib.Path(sys.argv[1])).predict(numpy.zeros((1, 64, 64, 3), "uint8"))
print([name for name in ("keras", "tensorflow", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", script, ensemble[0]], text=True).strip() == "[]"


@on_tensorflow
@pytest.mark.parametrize("model", FAMILIES)
def test_every_family_compiles_to_what_keras_computes(model, tmp_path):
    values = {**SMALL, "model": model}
    if model == "transfer":
        values |= {"backbone": str(save_tiny_backbone(tmp_path / "tiny")), "freeze_ratio": 0.5}
    expected = export(values, tmp_path / "member")
    compiled = Member(tmp_path / "member", [0, 4])
    assert not compiled.needs_keras
    np.testing.assert_allclose(compiled.predict(IMAGES), expected, atol=1e-4)


def test_a_frozen_part_that_was_trained_on_is_saved_with_stock_layers(tmp_path):
    backbone = str(save_tiny_backbone(tmp_path / "tiny"))
    values = {"model": "transfer", "image_size": 32, "backbone": backbone, "freeze_ratio": 1.0}
    fusing.fuse(networks.build(values, 2).whole)
    export(values, tmp_path / "member", folds=1)
    assert keras.saving.load_model(tmp_path / "member" / member.FROZEN_FILE).input_shape == (None, 32, 32, 3)


@on_tensorflow
@pytest.mark.parametrize(
    ("expression", "compiles"),
    [("x * keras.ops.convert_to_tensor([[[2.0] * 3] * 32] * 32)", True), ("keras.ops.i0(x)", False)],
)
def test_a_users_layer_is_compiled_or_left_to_keras(expression, compiles, tmp_path):
    expected = export(own_model(tmp_path, expression), tmp_path / "member")
    assert (tmp_path / "member" / GRAPH_FILE).exists() == compiles
    np.testing.assert_allclose(Member(tmp_path / "member", [0, 4]).predict(IMAGES), expected, atol=1e-4)


def test_a_graph_that_answers_differently_is_not_kept(tmp_path, monkeypatch):
    right = compiling.Compiled.__call__
    monkeypatch.setattr(compiling.Compiled, "__call__", lambda *given: right(*given) + 1e-3)
    export(own_model(tmp_path, "x"), tmp_path / "member")
    assert not (tmp_path / "member" / GRAPH_FILE).exists()
