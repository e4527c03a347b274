"""What holds for every family, so that a new one is tested by being registered."""

import keras
import keras_tuner
import numpy as np
import pytest

from search_models import FAMILIES
from search_models.flops import forward_flops

RECIPE = {
    "optimizer", "learning_rate", "weight_decay", "schedule", "epochs", "batch_size", "balance", "flips",
    "rotations", "stain_jitter", "patience", "image_size",
}  # fmt: skip


@pytest.fixture(params=FAMILIES)
def build(request, values_of, tiny_resnet):
    def network(image_size=None):
        kind = FAMILIES[request.param]
        family = kind(3, image_size or kind.smallest_image)
        changes = {"transfer": {"backbone": tiny_resnet}, "rccgnet": {"blocks": 1}}.get(request.param, {})
        return family.network(values_of(family, **changes))

    return network


def images_for(network):
    return np.random.default_rng(0).integers(0, 256, (2, *network.input_shape[1:])).astype("float32")


def test_a_saved_network_holds_stock_layers_and_predicts_the_same(build, tmp_path):
    network = build(image_size=45)
    probabilities = np.asarray(network(images_for(network)))
    assert probabilities.shape == (2, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    for layer in network._flatten_layers():
        assert type(layer).__module__.startswith(("keras.", "keras_hub."))
        assert not isinstance(layer, keras.layers.Lambda)
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    np.testing.assert_allclose(loaded(images_for(network)), probabilities, atol=1e-6)
    assert forward_flops(loaded) == forward_flops(network) > 0


def test_mixed_precision_weights_carry_over_to_a_float32_clone(build):
    keras.config.set_dtype_policy("mixed_bfloat16")
    mixed = build()
    keras.config.set_dtype_policy("float32")
    full = keras.models.clone_model(build())
    full.set_weights(mixed.get_weights())
    assert mixed.output.dtype == "float32"
    for network, dtype in ((mixed, "bfloat16"), (full, "float32")):
        convolutions = [
            layer for layer in network._flatten_layers() if isinstance(layer, keras.layers.Conv2D)
        ]
        assert {layer.compute_dtype for layer in convolutions} == {dtype}
    np.testing.assert_allclose(full(images_for(full)), mixed(images_for(full)), atol=0.05)


def test_names_are_apart_from_the_recipe_and_shared_ones_have_one_range():
    ranges = {}
    for kind in FAMILIES.values():
        hp = keras_tuner.HyperParameters()
        kind(2, 64).declare_hyperparameters(hp)
        for parameter in hp.space:
            declared = parameter.get_config() | {"default": None}
            assert ranges.setdefault(parameter.name, declared) == declared
    assert not RECIPE & set(ranges)


def test_a_family_builds_in_plain_keras_tuner():
    hp = keras_tuner.HyperParameters()
    hp.Fixed("filters", 4)
    network = FAMILIES["cnn"](2, 32).build(hp)
    assert network.compiled
    assert network.layers[2].filters == 4
