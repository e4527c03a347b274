"""The cost of a forward pass, read from layer shapes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import keras
from keras import layers

from search_models.graph import Step, graph_of, inlined, steps_between, steps_of

Shape = Sequence[Any]

_FLOPS_A_VALUE = 60
"""Writing one activation to memory takes about as long as this much arithmetic."""
_CONVOLUTIONS = (
    layers.Conv1D,
    layers.Conv2D,
    layers.Conv3D,
    layers.DepthwiseConv1D,
    layers.DepthwiseConv2D,
    layers.SeparableConv1D,
    layers.SeparableConv2D,
)


def forward_flops(network: keras.Model) -> int:
    """Operations for one image: two for each multiply-add of a convolution, dense, recurrent or attention
    layer. Normalisation, pooling and activations are left out, as in published counts.

    A model without a graph, or with an open image size, counts each weight as used once: a lower bound.
    """
    if graph_of(network) is None:
        return 2 * _matrix_weights(network)
    return sum(map(step_flops, steps_of(network)))


def forward_work(network: keras.Model) -> int:
    """`forward_flops` with memory traffic counted in, which is most of a light network's time."""
    if graph_of(network) is None:
        return forward_flops(network)
    return sum(
        forward_work(step.operation)
        if graph_of(step.operation) is not None
        else step_flops(step) + _FLOPS_A_VALUE * sum(_values(output.shape) for output in step.outputs)
        for step in steps_of(network)
    )


def _values(shape: Shape) -> int:
    return prod(size or 1 for size in shape[1:])


def step_flops(step: Step) -> int:
    layer = step.operation
    if graph_of(layer) is not None:
        return _nested_flops(layer, step.inputs)
    if not isinstance(layer, keras.Layer) or not layer.weights or not step.inputs:
        return 0
    return 2 * _multiply_adds(layer, [tensor.shape for tensor in step.inputs], step.outputs[0].shape)


def _nested_flops(model: keras.Model, inputs: Sequence[keras.KerasTensor]) -> int:
    if len(inputs) > 1 or len(model.outputs) > 1 or None not in model.inputs[0].shape[1:]:
        return forward_flops(model)
    # Its own graph has an open size, so lay it out again at the size it is called with.
    x = keras.Input(inputs[0].shape[1:], dtype=inputs[0].dtype)
    return sum(map(step_flops, steps_between(x, keras.tree.flatten(inlined(model, x))[0])))


def _multiply_adds(layer: keras.Layer, inputs: Sequence[Shape], output: Shape) -> int:
    if isinstance(layer, (*_CONVOLUTIONS, layers.Dense)):
        return _positions(output) * _matrix_weights(layer)
    if isinstance(layer, layers.Conv2DTranspose | layers.RNN | layers.Bidirectional):
        return _positions(inputs[0]) * _matrix_weights(layer)
    if isinstance(layer, layers.EinsumDense):
        input_axes, kernel_axes = layer.equation.partition("->")[0].split(",")
        sizes = zip(kernel_axes, layer.kernel.shape, strict=True)
        return prod(n or 1 for n in inputs[0][1:]) * prod(n for axis, n in sizes if axis not in input_axes)
    if isinstance(layer, layers.MultiHeadAttention):
        queries, keys = _positions(inputs[0]), _positions(inputs[-1])
        products = queries * keys * layer.num_heads * (layer.key_dim + layer.value_dim)
        reading_queries = _matrix_weights(layer.query_dense) + _matrix_weights(layer.output_dense)
        return products + queries * reading_queries + keys * (_matrix_weights(layer) - reading_queries)
    return _composite_multiply_adds(layer, output)


def _composite_multiply_adds(layer: keras.Layer, output: Shape) -> int:
    """A layer made of layers hides their shapes, so each is taken to run at every output position."""
    parts = layer._flatten_layers(include_self=False)
    weighted = [
        part for part in parts if isinstance(part, (*_CONVOLUTIONS, layers.Dense, layers.EinsumDense))
    ]
    attentions = sum(isinstance(part, layers.Softmax) for part in parts) if len(output) == 3 else 0
    positions = _positions(output)
    return positions * sum(map(_matrix_weights, weighted)) + attentions * 2 * positions**2 * (output[-1] or 1)


def _positions(shape: Shape) -> int:
    return prod(size or 1 for size in shape[1:-1])


def _matrix_weights(layer: keras.Layer) -> int:
    return sum(prod(weight.shape) for weight in layer.weights if weight.name.endswith("kernel"))
