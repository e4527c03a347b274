import time

import keras
import numpy as np
import pytest

from search import hardware
from search.space.recipe import Augmentation, Recipe
from search.training import networks
from search.training.inputs import Pixels
from search.training.learner import Learner
from search_models import fusing, kernels

SMALL = {"model": "rccgnet", "image_size": 32, "width": 12, "stages": 2, "blocks": 1}
NATIVE = pytest.mark.skipif(
    not hardware.has_bfloat16(), reason="Emulated bfloat16 rounds every partial sum, and no plan chooses it"
)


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
    fusing.fuse(fast)
    return plain, fast


def test_the_fast_step_computes_what_stock_keras_does(batch):
    plain, fast = twins()
    fused = any(isinstance(layer, fusing.FusedBatchNormalization) for layer in fast.layers)
    assert fused == kernels.ON_TENSORFLOW
    # A large epsilon keeps Adam from magnifying the rounding noise in gradients that should be zero.
    plain.compile(
        keras.optimizers.Adam(1e-2, epsilon=1e-3), "sparse_categorical_crossentropy", jit_compile=False
    )
    step = kernels.train_step(fast, kernels.Adam(1e-2, epsilon=1e-3))
    for _ in range(3):
        plain.reset_metrics()
        assert float(step(*batch, 1e-2)) == pytest.approx(float(plain.train_on_batch(*batch)), rel=2e-3)
    for ours, stock in zip(fast.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, stock, atol=2e-3)
    np.testing.assert_allclose(kernels.forward(fast)(batch[0]), plain.predict_on_batch(batch[0]), atol=2e-3)


def test_bfloat16_learns_and_its_weights_work_in_float32(batch):
    plain, fast = twins("mixed_bfloat16")
    step = kernels.train_step(fast, kernels.Adam(3e-3))
    losses = [float(step(*batch, 3e-3)) for _ in range(15)]
    assert losses[-1] < 0.8 * losses[0]
    plain.set_weights(fast.get_weights())
    np.testing.assert_allclose(kernels.forward(fast)(batch[0]), plain.predict_on_batch(batch[0]), atol=0.05)


def test_the_filled_batches_of_a_gpu_give_each_image_its_own_prediction(batch, monkeypatch):
    learner = Learner(networks.build(SMALL, 2).whole, Recipe())
    pixels = Pixels(batch[0].astype("uint8"), np.arange(16), 32, Augmentation())
    positions = np.random.default_rng(0).integers(16, size=131)
    exact = learner.predict(pixels, positions, poses=2)
    monkeypatch.setattr(kernels, "gpu_count", lambda: 1)
    np.testing.assert_allclose(learner.predict(pixels, positions, poses=2), exact, atol=1e-6)
    assert np.ptp(exact[:, 0]) > 1e-4


@pytest.mark.parametrize(
    ("side", "kernel", "stride"), [(1, 3, 1), (2, 3, 1), (2, 3, 2), (3, 5, 2), (4, 5, 1), (6, 3, 2)]
)
def test_padding_beforehand_gives_the_same_convolution(side, kernel, stride):
    network = keras.Sequential([keras.Input((side, side, 4)), keras.layers.Conv2D(3, kernel, stride, "same")])
    maps = np.random.default_rng(0).normal(size=(2, side, side, 4)).astype("float32")
    stock = np.asarray(network(maps))
    fusing.fuse(network)
    assert isinstance(network.layers[0], fusing.PaddedConv2D) == kernels.ON_TENSORFLOW
    np.testing.assert_allclose(network(maps), stock, atol=1e-5)


@pytest.mark.skipif(not kernels.ON_TENSORFLOW, reason="JAX has no such layer")
@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 1e-5), pytest.param("mixed_bfloat16", 0.02, marks=NATIVE)]
)
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [(5, 1, "valid"), (5, 1, "same"), ((1, 7), 1, "same"), (3, 2, "same"), (5, 2, "valid")],
)
def test_depthwise_gradients_are_the_stock_ones(kernel, stride, padding, precision, tolerance):
    import tensorflow as tf

    maps = tf.constant(np.random.default_rng(0).normal(size=(3, 7, 10, 6)).astype("float32"))
    plain, fast = (
        keras.layers.DepthwiseConv2D(kernel, stride, padding, bias_initializer="ones", dtype=dtype)
        for dtype in ("float32", precision)
    )
    networks = [keras.Sequential([keras.Input(maps.shape[1:]), layer]) for layer in (plain, fast)]
    fast.set_weights(plain.get_weights())
    fusing.fuse(networks[1])
    assert isinstance(fast, fusing.TrainedDepthwiseConv2D)

    def results(layer):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            outputs = tf.cast(layer(maps), "float32")
            loss = tf.reduce_sum(outputs**2)
        return [outputs, *tape.gradient(loss, [maps, layer.kernel])]

    for ours, stock in zip(tf.function(results)(fast), results(plain), strict=True):
        np.testing.assert_allclose(ours, stock, atol=tolerance * np.abs(stock).max())


@pytest.mark.skipif(not kernels.ON_TENSORFLOW, reason="JAX always compiles")
class TestXla:
    def test_the_compiled_step_computes_what_the_plain_one_does(self, batch, monkeypatch):
        _, plain = twins()
        raced = networks.build(SMALL, 2).whole
        raced.set_weights(plain.get_weights())
        fusing.fuse(raced)
        plain_step = kernels.train_step(plain, kernels.Adam(epsilon=1e-3))
        monkeypatch.setattr(kernels, "gpu_count", lambda: 1)
        monkeypatch.setattr(kernels, "XLA_AFTER_SECONDS", 0)
        raced_step = kernels.train_step(raced, kernels.Adam(epsilon=1e-3))
        losses = [(plain_step(*batch, 1e-3), raced_step(*batch, 1e-3)) for _ in range(4)]
        assert all(isinstance(loss, float) for _, loss in losses)  # as only a race gives them
        np.testing.assert_allclose(*np.transpose(losses), rtol=2e-3)

    @pytest.mark.parametrize("pauses", [(0.01, 0), (0, 0.01)])
    def test_the_faster_step_is_kept(self, pauses, monkeypatch):
        monkeypatch.setattr(kernels, "XLA_AFTER_SECONDS", 0)
        race = kernels.Race(*(lambda pause=pause: time.sleep(pause) or pause for pause in pauses))
        assert [race() for _ in range(25)][-5:] == [0] * 5

    def test_a_step_that_cannot_be_compiled_is_left_plain(self, monkeypatch):
        import tensorflow as tf

        def step():
            return tf.strings.to_number(tf.strings.as_string(tf.random.uniform([], 1, 2)))

        monkeypatch.setattr(kernels, "XLA_AFTER_SECONDS", 0)
        race = kernels.Race(step, tf.function(step, jit_compile=True))
        assert all(float(race()) >= 1 for _ in range(3))
        assert race.winner is step
