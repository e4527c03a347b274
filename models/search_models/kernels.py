"""Running a network on either back end: its training step, its forward pass and their memory."""

import ctypes
import gc
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import median
from typing import Any

import keras
import numpy as np

TrainStep = Callable[[Any, np.ndarray, np.ndarray, float], Any]
"""Takes inputs, integer labels, loss weights and a learning rate; updates the network and gives the loss."""
XLA_AFTER_SECONDS = 20
"""About what compiling takes. A trial that is over sooner could not have gained from it."""
TIMED_STEPS = 10

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    import tensorflow as tf
else:
    import jax


def gpu_count() -> int:
    if ON_TENSORFLOW:
        return len(tf.config.list_physical_devices("GPU"))
    return sum(device.startswith("gpu") for device in keras.distribution.list_devices())


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of Keras's operations, run as one graph for each shape of its arguments."""
    return tf.function(function, autograph=False) if ON_TENSORFLOW else jax.jit(function)


def release_memory() -> None:
    """Between trials: forget the networks that are gone, and give their memory back to the system."""
    gc.collect()
    if not ON_TENSORFLOW:
        jax.clear_caches()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


class FusedAdam(keras.optimizers.Adam):
    """One operation a variable, which makes the step several times quicker to trace."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations, "float32") + 1
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


Adam = FusedAdam if ON_TENSORFLOW else keras.optimizers.Adam


def train_step(network: keras.Model, optimizer: keras.Optimizer) -> TrainStep:
    """A step that is traced once, for as long as the batch keeps its shape."""
    optimizer.build(network.trainable_variables)
    loss = keras.losses.SparseCategoricalCrossentropy()
    if not ON_TENSORFLOW:
        return _jax_step(network, optimizer, loss)

    def step(inputs: Any, labels: Any, weights: Any, rate: Any) -> Any:
        optimizer.learning_rate.assign(rate)
        with tf.GradientTape() as tape:
            fit = loss(labels, network(inputs, training=True), weights)
            total = sum(network.losses, fit)
        optimizer.apply(tape.gradient(total, network.trainable_variables), network.trainable_variables)
        return total

    run = traced(step)
    if gpu_count():  # on a processor, XLA is slower than oneDNN
        run = Race(run, tf.function(step, autograph=False, jit_compile=True))
    return lambda inputs, labels, weights, rate: run(inputs, labels, weights, np.array(rate, np.float32))


def _jax_step(network: keras.Model, optimizer: keras.Optimizer, loss: keras.Loss) -> TrainStep:
    """Unlike `train_on_batch`, it neither waits for the device nor checks each variable that it replaces.

    Nor does it donate their arrays, which networks cut from one backbone share.
    """
    trainable = network.trainable_variables
    variables = [*trainable, *network.non_trainable_variables, *optimizer.variables]

    def objective(learnt: list[Any], rest: list[Any], inputs: Any, labels: Any, weights: Any) -> Any:
        with keras.StatelessScope(
            [*zip(variables, learnt + rest, strict=True)], collect_losses=True
        ) as scope:
            fit = loss(labels, network(inputs, training=True), weights)
            return sum(network.losses, fit), [*map(scope.get_current_value, variables)]

    def update(state: list[Any], inputs: Any, labels: Any, weights: Any, rate: Any) -> Any:
        (total, state), gradients = jax.value_and_grad(objective, has_aux=True)(
            state[: len(trainable)], state[len(trainable) :], inputs, labels, weights
        )
        with keras.StatelessScope([*zip(variables, state, strict=True)]) as scope:
            optimizer.learning_rate.assign(rate)
            optimizer.apply(gradients, trainable)
        return total, [*map(scope.get_current_value, variables)]

    run = jax.jit(update)

    def step(inputs: Any, labels: Any, weights: Any, rate: Any) -> Any:
        total, state = run([one._value for one in variables], inputs, labels, weights, np.float32(rate))
        for variable, value in zip(variables, state, strict=True):
            variable._value = value
        return total

    return step


class Race:
    """Runs the plain step at first. If training lasts, it times a few steps of each and keeps the faster."""

    def __init__(self, plain: Callable[..., Any], compiled: Callable[..., Any]) -> None:
        self._times: dict[Callable[..., Any], list[float]] = {plain: [], compiled: []}
        self._plain, self._begins = plain, time.monotonic() + XLA_AFTER_SECONDS
        self.winner: Callable[..., Any] | None = None

    def __call__(self, *batch: Any) -> Any:
        if self.winner or time.monotonic() < self._begins:
            return (self.winner or self._plain)(*batch)
        step, started = min(self._times, key=lambda step: len(self._times[step])), time.monotonic()
        try:
            loss = float(step(*batch))
        except tf.errors.OpError:  # XLA lacks some operations, such as cuDNN's LSTM
            self.winner = self._plain
            return self._plain(*batch)
        self._times[step].append(time.monotonic() - started)
        if min(map(len, self._times.values())) == TIMED_STEPS:
            self.winner = min(self._times, key=lambda step: median(self._times[step]))
        return loss


def _jax_forward(network: keras.Model) -> Callable[[Any], Any]:
    groups = network.trainable_variables, network.non_trainable_variables
    run = jax.jit(lambda state, inputs: network.stateless_call(*state, inputs, training=False)[0])
    return lambda inputs: run([[one.value for one in group] for group in groups], inputs)


def forward(network: keras.Model) -> Callable[[np.ndarray], np.ndarray]:
    """Inference on float32 batches of any size. TensorFlow traces it once, and JAX once a size."""
    if ON_TENSORFLOW:
        signature = [tf.TensorSpec(network.input_shape)]
        run = tf.function(lambda x: network(x, training=False), input_signature=signature, autograph=False)
    else:
        run = _jax_forward(network)
    return lambda inputs: np.asarray(run(inputs)).astype(np.float32, copy=False)
