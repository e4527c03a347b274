"""Turning Keras networks into the graph that `compiled` runs, by way of TensorFlow's trace of them."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import keras
import numpy as np

from .compiled import Compiled, openvino
from .images import resize

TOLERANCE = 1e-4
Weights = Sequence[np.ndarray]
ops = openvino.opset13


def write_graph(
    frozen: keras.Model | None,
    trained: keras.Model,
    folds: Sequence[Weights],
    examples: np.ndarray,
    path: Path,
) -> None:
    """The mean of `trained` under each fold's weights; it holds those of one of them.

    A user's network may have any operation, so nothing is written unless OpenVINO computes what Keras does.
    That is judged on real images, because a trained network tends to answer noise with exactly 0 and 1.
    """
    if keras.backend.backend() != "tensorflow":
        return
    try:
        graph = checked_graph(frozen, trained, folds, examples)
    except Exception:  # the errors of TensorFlow, OpenVINO and user code have no other base
        return
    openvino.save_model(graph, path, compress_to_fp16=False)


def checked_graph(
    frozen: keras.Model | None, trained: keras.Model, folds: Sequence[Weights], examples: np.ndarray
) -> openvino.Model:
    shape = (trained if frozen is None else frozen).input_shape[1:]
    pixels = ops.parameter([-1, *shape], np.uint8)
    features = ops.convert(pixels, np.float32).output(0)
    if frozen is not None:
        features = _Trace(frozen)(features, frozen.get_weights())
    trace = _Trace(trained)

    images = np.array([resize(example, shape[0]) for example in examples])
    one_fold = Compiled(openvino.Model([trace(features, trained.get_weights())], [pixels]).clone())
    with ThreadPoolExecutor(1) as beside:
        answer, inputs = beside.submit(one_fold, images), images.astype(np.float32)
        expected = trained(inputs if frozen is None else frozen(inputs, training=False), training=False)
    np.testing.assert_allclose(answer.result(), expected, rtol=0, atol=TOLERANCE, equal_nan=False)

    answers = ops.concat([ops.unsqueeze(trace(features, weights), 0) for weights in folds], 0)
    return openvino.Model([ops.reduce_mean(answers, 0).output(0)], [pixels])


class _Trace:
    """A network whose weights are inputs, so that one trace serves every fold."""

    def __init__(self, network: keras.Model) -> None:
        import tensorflow as tf

        def run(inputs: Any, *weights: Any) -> Any:
            with keras.StatelessScope(list(zip(network.weights, weights, strict=True))):
                return network(inputs, training=False)

        inputs = [tf.TensorSpec(one.shape, one.dtype) for one in network.weights]
        with ExitStack() as unrolled:  # OpenVINO cannot read the loop of a recurrent layer
            for layer in network._flatten_layers():
                if isinstance(layer, keras.layers.RNN):
                    unrolled.enter_context(patch.object(layer, "unroll", True))
            self._function = tf.function(run, autograph=False).get_concrete_function(
                tf.TensorSpec(network.input_shape), *inputs
            )
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "trace.pb")
            file.write_bytes(self._function.graph.as_graph_def().SerializeToString())
            self._graph = openvino.Core().read_model(file)

    def __call__(self, inputs: openvino.Output, weights: Weights) -> openvino.Output:
        function, graph = self._function, self._graph.clone()
        constants = (ops.constant(np.asarray(one)).output(0) for one in (*weights, *function.captured_inputs))
        given = dict(zip((one.name for one in function.inputs), (inputs, *constants), strict=True))
        result = graph.output(function.outputs[0].name).node
        for parameter in graph.inputs:
            parameter.replace(given[f"{parameter.node.friendly_name.removesuffix(':0')}:0"])
        return result.input_value(0)
