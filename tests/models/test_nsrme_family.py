import keras
import pytest

from search_models.graph import steps_between
from search_models.nsrme import CNN, NSRME, CNNBiRNN


@pytest.fixture
def build(values_of):
    def network(kind=NSRME, image_size=32, **changes):
        family = kind(4, image_size)
        return family.network(values_of(family, filters=4, **changes))

    return network


def layers_of(network, kind):
    return [layer for layer in network.layers if isinstance(layer, kind)]


def openings_behind(network, tensor):
    """The convolutions that read the image and lead to `tensor`."""
    steps = steps_between(network.input, tensor)
    return {step.operation for step in steps if step.inputs[0] is steps[0].outputs[0]}


@pytest.mark.parametrize(("branches", "source"), [(2, 1), (3, 1), (4, 2), (6, 3)])
def test_the_middle_branch_is_injected_into_the_last(build, branches, source):
    network = build(branches=branches)
    openings = [
        openings_behind(network, tensor) for tensor in layers_of(network, keras.layers.Concatenate)[0].input
    ]
    assert [len(behind) for behind in openings] == [1] * (branches - 1) + [2]
    assert openings[source - 1] < openings[-1]
    assert {layer.kernel_size for layer in set.union(*openings)} == {(1, 1)}


def test_reinjection_can_be_left_out(build):
    assert not layers_of(build(reinjection=False), keras.layers.Add)


def test_l2_penalises_every_convolution(build):
    network = build(l2=0.01, branches=2)
    kernels = [layer.get_weights()[0] for layer in layers_of(network, keras.layers.Conv2D)]
    assert float(sum(network.losses)) == pytest.approx(
        0.01 * sum((kernel**2).sum() for kernel in kernels), 1e-4
    )
    assert not build(CNN, l2=0.0).losses


@pytest.mark.parametrize(("kind", "depth"), [(NSRME, 2), (CNNBiRNN, 1)])
def test_recurrent_layers_have_the_size_asked_for(build, kind, depth):
    recurrent = layers_of(build(kind, lstm_units=5), keras.layers.Bidirectional)
    assert [layer.forward_layer.units for layer in recurrent] == [5] * depth


def test_large_images_do_not_grow_the_head(build):
    assert build(CNN, image_size=512).count_params() == build(CNN, image_size=64).count_params()
