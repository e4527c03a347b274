import keras
import numpy as np
import pytest

from search_models.rccgnet import RCCGNet, shared_channels


@pytest.fixture
def count(values_of):
    """How many layers of a kind one stage of one block has."""
    family = RCCGNet(5, 32)

    def layers_of(kind, **changes):
        network = family.network(values_of(family, stages=1, blocks=1, **changes))
        return sum(isinstance(layer, kind) for layer in network.layers)

    return layers_of


def test_the_default_has_the_published_size(values_of):
    family = RCCGNet(5, 224)
    network = family.network(values_of(family))
    assert network.count_params() == 365_125
    assert sum(np.prod(weight.shape) for weight in network.trainable_weights) == 363_557


@pytest.mark.parametrize(
    ("groups", "from_x"),
    [(2, [[1, 1, 0, 0], [0, 0, 1, 1]]), (3, [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]])],
)
def test_each_path_takes_its_own_group_of_channels_from_the_input(groups, from_x):
    paths = shared_channels(keras.ops.ones((1, 4)), keras.ops.zeros((1, 4)), groups)
    assert [np.asarray(path)[0].tolist() for path in paths] == from_x


def test_each_group_adds_a_gated_path(count):
    assert [count(keras.layers.Multiply, scr_groups=groups) for groups in (2, 3, 8)] == [2, 3, 8]


def test_each_ablation_removes_its_part(count):
    assert count(keras.layers.Concatenate) == 2
    assert count(keras.layers.Concatenate, channel_sharing=False) == 0
    assert count(keras.layers.Multiply, gate=False) == 0
    assert count(keras.layers.Conv2D, scr=False) == 1
