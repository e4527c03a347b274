import keras
import numpy as np
import pytest

from search_models.adabound import AdaBound


def weights_after(optimizer, gradients, rates=None):
    weight = keras.Variable(np.zeros(len(gradients[0]), "float32"))
    for step, gradient in enumerate(gradients):
        if rates:
            optimizer.learning_rate = rates[step]
        optimizer.apply([keras.ops.convert_to_tensor(gradient, "float32")], [weight])
    return weight.numpy()


def test_the_first_step_meets_each_bound():
    # The mean is g / 10 and Adam's rate 0.01 / |g|; with gamma 1 the bounds are 0.05 and 0.2.
    moved = weights_after(AdaBound(1e-3, final_rate=0.1, gamma=1.0), [[10.0, -0.1, 0.001]])
    np.testing.assert_allclose(moved, [-0.05 * 1.0, 0.1 * 0.01, -0.2 * 0.0001], rtol=1e-4)


def test_a_scheduled_run_follows_the_rule():
    gradients = np.random.default_rng(0).normal(size=(12, 5)) * [1e-4, 1e-2, 0.1, 1, 10]
    rates = np.linspace(1e-2, 1e-3, 12).tolist()
    mean = square = expected = np.zeros(5)
    for t, (gradient, rate) in enumerate(zip(gradients, rates, strict=True), start=1):
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        adam = rate * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) / (np.sqrt(square) + 1e-8)
        final = 0.1 * rate / 1e-2
        expected = expected - mean * adam.clip(final * (1 - 1 / (0.2 * t + 1)), final * (1 + 1 / (0.2 * t)))
    np.testing.assert_allclose(
        weights_after(AdaBound(1e-2, gamma=0.2), gradients, rates), expected, rtol=1e-3
    )


def test_restoring_its_variables_restarts_a_compiled_run():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile(AdaBound(1e-2, gamma=0.5), "mse")
    model.optimizer.build(model.trainable_variables)
    start = [(variable, variable.numpy()) for variable in model.weights + model.optimizer.variables]
    runs = []
    for _ in range(2):
        for variable, value in start:
            variable.assign(value)
        for _ in range(3):
            model.train_on_batch(np.eye(2), np.full(2, 5.0))
        runs.append(model.get_weights()[0])
    assert (runs[0] > start[0][1]).all()
    np.testing.assert_array_equal(*runs)


def test_a_copy_made_mid_schedule_keeps_the_base_rate():
    optimizer = AdaBound(1e-2)
    optimizer.learning_rate = 0.0
    assert AdaBound.from_config(optimizer.get_config()).base_rate == 1e-2


def test_a_start_at_zero_needs_a_base_rate():
    with pytest.raises(ValueError, match="base_rate"):
        AdaBound(0.0)
