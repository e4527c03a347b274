"""The cost of a forward pass, read from layer shapes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import keras
from keras import layers

from search_models.graph import Step, graph_of, steps_of

Shape = Sequence[Any]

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


def step_flops(step: Step) -> int:
    layer = step.operation
    if graph_of(layer) is not None:
        return forward_flops(layer)
    if not isinstance(layer, keras.Layer) or not layer.weights or not step.inputs:
        return 0
    return 2 * _multiply_adds(layer, [tensor.shape for tensor in step.inputs], step.outputs[0].shape)


def _multiply_adds(layer: keras.Layer, inputs: Sequence[Shape], output: Shape) -> int:
    if isinstance(layer, (*_CONVOLUTIONS, layers.Dense)):
        return _positions(output) * _matrix_weights(layer)
    if isinstance(layer, layers.Conv2DTranspose | layers.RNN | layers.Bidirectional):
        return _positions(inputs[0]) * _matrix_weights(layer)
    if isinstance(layer, layers.EinsumDense):
        operands, result = layer.equation.split("->")
        sizes = zip(operands.split(",")[1], layer.kernel.shape, strict=True)
        return prod(size or 1 for size in output[1:]) * prod(n for axis, n in sizes if axis not in result)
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
