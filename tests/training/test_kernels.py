import keras
import numpy as np
import pytest

from search.training import networks
from search_models import kernels

SMALL = {"model": "rccgnet", "image_size": 32, "width": 8, "stages": 2, "blocks": 1}


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    return (
        rng.uniform(0, 255, (16, 32, 32, 3)).astype("float32"),
        np.arange(16) % 2,
        rng.uniform(0.5, 2, 16).astype("float32"),
    )


def twins(precision="float32"):
    plain, fast = networks.build(SMALL, 2).whole, networks.build(SMALL, 2, precision).whole
    fast.set_weights(plain.get_weights())
    kernels.fuse(fast)
    return plain, fast


def test_the_fast_step_computes_what_stock_keras_does(batch):
    plain, fast = twins()
    assert any(isinstance(layer, kernels.FusedBatchNormalization) for layer in fast.layers)
    # A large epsilon keeps Adam from magnifying the rounding noise in gradients that should be zero.
    plain.compile(
        keras.optimizers.Adam(1e-2, epsilon=1e-3), "sparse_categorical_crossentropy", jit_compile=False
    )
    step = kernels.train_step(fast, kernels.Adam(1e-2, epsilon=1e-3))
    for _ in range(3):
        plain.reset_metrics()
        assert step(*batch) == pytest.approx(float(plain.train_on_batch(*batch)), rel=2e-3)
    for ours, stock in zip(fast.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, stock, atol=2e-3)
    np.testing.assert_allclose(kernels.forward(fast)(batch[0]), plain.predict_on_batch(batch[0]), atol=2e-3)


def test_bfloat16_learns_and_its_weights_work_in_float32(batch):
    plain, fast = twins("mixed_bfloat16")
    step = kernels.train_step(fast, kernels.Adam(3e-3))
    losses = [step(*batch) for _ in range(15)]
    assert losses[-1] < 0.8 * losses[0]
    plain.set_weights(fast.get_weights())
    np.testing.assert_allclose(kernels.forward(fast)(batch[0]), plain.predict_on_batch(batch[0]), atol=0.05)


@pytest.mark.parametrize(
    ("side", "kernel", "stride"), [(1, 3, 1), (2, 3, 1), (2, 3, 2), (3, 5, 2), (4, 5, 1), (6, 3, 2)]
)
def test_padding_beforehand_gives_the_same_convolution(side, kernel, stride):
    network = keras.Sequential([keras.Input((side, side, 4)), keras.layers.Conv2D(3, kernel, stride, "same")])
    maps = np.random.default_rng(0).normal(size=(2, side, side, 4)).astype("float32")
    stock = np.asarray(network(maps))
    kernels.fuse(network)
    assert isinstance(network.layers[0], kernels.PaddedConv2D)
    np.testing.assert_allclose(network(maps), stock, atol=1e-5)
