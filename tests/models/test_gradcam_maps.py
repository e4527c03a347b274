import keras
import numpy as np
import pytest
from keras import layers

from search_models import FAMILIES
from search_models.family import FROZEN, TRAINED
from search_models.gradcam import gradcam

SIZE, SPOT = 48, 14
CORNERS = [(2, 2), (2, 32), (32, 2), (32, 32)]


def planted(count, seed):
    """Noise, with a red square in one corner of every second image: images, labels and squares."""
    rng = np.random.default_rng(seed)
    images = rng.integers(90, 130, (count, SIZE, SIZE, 3)).astype("uint8")
    labels = np.arange(count) % 2
    squares = np.zeros((count, SIZE, SIZE), bool)
    for index in np.flatnonzero(labels):
        top, left = CORNERS[index // 2 % 4]
        squares[index, top : top + SPOT, left : left + SPOT] = True
    images[squares] = (250, 30, 30)
    return images, labels, squares


def assert_finds_the_squares(network):
    images, labels, squares = (array[1::2] for array in planted(8, seed=1))
    assert np.asarray(network(images.astype("float32")))[:, 1].min() > 0.5, "the signal was not learnt"
    heat = gradcam(network, images, labels)
    assert heat.shape == squares.shape
    assert heat.min() >= 0
    np.testing.assert_allclose(heat.max(axis=(1, 2)), 1)
    for found, square in zip(heat, squares, strict=True):
        assert found[square].mean() > 2 * found[~square].mean()
    return heat


def train(network, inputs, labels):
    network.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    for _ in range(50):
        network.train_on_batch(inputs, labels)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("rccgnet", {"width": 8, "stages": 1, "blocks": 1}),
        ("nsrme", {"branches": 2, "filters": 8}),
        ("cnn", {"filters": 8}),
    ],
)
def test_a_trained_family_points_at_the_signal(values_of, name, changes):
    family = FAMILIES[name](2, SIZE)
    network = family.network(values_of(family, **changes))
    train(network, *planted(16, seed=0)[:2])
    assert_finds_the_squares(network)


@pytest.mark.parametrize(
    ("backbone", "changes"),
    [
        ("tiny_resnet", {"freeze_ratio": 0.5}),
        ("tiny_resnet", {"freeze_ratio": 1, "pooled_stages": "all"}),
        pytest.param("dinov2_small", {"freeze_ratio": 1, "pooled_stages": "last"}, marks=pytest.mark.full),
    ],
)
def test_transfer_points_at_the_signal_however_it_is_composed(values_of, request, backbone, changes):
    backbone = request.getfixturevalue(backbone) if backbone.startswith("tiny") else backbone
    family = FAMILIES["transfer"](2, SIZE)
    network = family.network(values_of(family, backbone=backbone, head="linear", **changes))
    frozen, trained = network.get_layer(FROZEN), network.get_layer(TRAINED)
    images, labels, _ = planted(16, seed=0)
    train(trained, np.asarray(frozen(images.astype("float32"))), labels)
    recomposed = keras.Sequential([keras.Input((SIZE, SIZE, 3)), frozen, trained])
    np.testing.assert_allclose(
        assert_finds_the_squares(network), assert_finds_the_squares(recomposed), atol=1e-5
    )


def test_patch_tokens_are_laid_out_where_their_patches_were(values_of, tiny_dinov2):
    """A trained head would amplify the noise of a random transformer, so this one is the class difference."""
    family = FAMILIES["transfer"](2, SIZE)
    frozen = family.network(values_of(family, backbone=tiny_dinov2, freeze_ratio=1)).get_layer(FROZEN)
    features = np.asarray(frozen(planted(16, seed=0)[0].astype("float32")))
    means = np.stack([features[0::2].mean(axis=0), features[1::2].mean(axis=0)], axis=1)
    network = keras.Sequential([keras.Input((SIZE, SIZE, 3)), frozen, layers.Dense(2, activation="softmax")])
    network.layers[-1].set_weights([means, -(means**2).sum(axis=0) / 2])
    assert_finds_the_squares(network)


def redness_detector(outputs, activation):
    """So sure of a red square that its probability is exactly 1."""
    network = keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 3)),
            layers.Conv2D(1, 1, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(len(outputs), activation=activation, use_bias=False),
        ]
    )
    network.set_weights([np.reshape([1, -1, -1], (1, 1, 3, 1)), np.zeros(1), np.array([outputs])])
    return network


@pytest.mark.parametrize(("outputs", "activation"), [([0, 100], "softmax"), ([100], "sigmoid")])
def test_a_plain_network_gives_its_exact_evidence_for_each_image_and_class(outputs, activation):
    images, labels, squares = planted(40, seed=0)
    classes = (np.arange(40) % 3 > 0).astype(int)
    heat = gradcam(redness_detector(outputs, activation), images, classes)
    expected = np.where(classes[:, None, None], squares, ~squares) * labels[:, None, None]
    np.testing.assert_allclose(heat, expected, atol=1e-6)


def test_an_unknown_class_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        gradcam(redness_detector([0, 1], "softmax"), planted(1, seed=0)[0], np.array([2]))
