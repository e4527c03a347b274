import keras
import pytest
from keras import layers

from search_models.flops import forward_flops
from search_models.transfer import Transfer


@pytest.mark.parametrize(
    ("shape", "layer", "multiply_adds"),
    [
        ((8, 8, 3), lambda: layers.Conv2D(5, 3, strides=2, padding="same"), 16 * 9 * 3 * 5),
        ((8, 8, 4), lambda: layers.DepthwiseConv2D(3), 36 * 9 * 4),
        ((8, 8, 4), lambda: layers.SeparableConv2D(2, 3), 36 * (9 * 4 + 4 * 2)),
        ((8, 8, 4), layers.BatchNormalization, 0),
        ((7, 4), lambda: layers.Dense(5), 7 * 4 * 5),
        ((7, 4), lambda: layers.EinsumDense("abc,cde->abde", (None, 2, 3)), 7 * 4 * 6),
        ((7, 4), lambda: layers.Bidirectional(layers.LSTM(3)), 2 * 7 * 4 * 3 * (4 + 3)),
    ],
)
def test_one_layer_inside_nested_models(shape, layer, multiply_adds):
    inner = keras.Sequential([keras.Input(shape), layer()])
    assert forward_flops(keras.Sequential([keras.Input(shape), inner])) == 2 * multiply_adds


def test_attention_counts_its_projections_and_both_products():
    tokens = keras.Input((7, 8))
    network = keras.Model(tokens, layers.MultiHeadAttention(2, 4)(tokens, tokens))
    assert forward_flops(network) == 2 * (4 * 7 * 8 * 8 + 2 * 7 * 7 * 8)


def test_a_nested_model_of_open_size_is_counted_at_the_size_it_gets():
    inner = keras.Sequential([keras.Input((None, None, 3)), layers.Conv2D(5, 1)])
    assert forward_flops(keras.Sequential([keras.Input((8, 8, 3)), inner])) == 2 * 64 * 3 * 5


def test_transformer_blocks_are_counted_through_their_parts(values_of, tiny_dinov2):
    family = Transfer(2, 35)
    frozen = family.network(values_of(family, backbone=tiny_dinov2, freeze_ratio=1)).get_layer("frozen")
    block = 26 * (4 * 16 * 16 + 2 * 16 * 32) + 2 * 26 * 26 * 16
    assert forward_flops(frozen) == pytest.approx(2 * (25 * 49 * 3 * 16 + 5 * block), rel=0.01)
