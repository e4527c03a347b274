import numpy as np
import pytest

from search.errors import InputError
from search.space.families import family
from search.space.resolving import load_space
from search.training import networks

MODEL = """
import keras, keras_tuner

class Mine(keras_tuner.HyperModel):
    def __init__(self, num_classes, input_shape):
        super().__init__()
        self.classes, self.shape = num_classes, input_shape

    def build(self, hp):
        layers = [keras.Input(self.shape), keras.layers.GlobalAveragePooling2D()]
        for depth in range(hp.Int("depth", 1, 2)):
            units = hp.Int(f"units_{depth}", 8, 24, step=8)
            layers.append(keras.layers.Dense(units, hp.Choice("kind", ["relu", "tanh"])))
        model = keras.Sequential([*layers, keras.layers.Dense(self.classes)])
        model.compile(keras.optimizers.Adam(hp.Float("learning_rate", 1e-4, 1e-2, sampling="log")), "mse")
        return model
"""


@pytest.fixture
def load(tmp_path):
    def load(code=MODEL, space="model: mine.py:Mine"):
        (tmp_path / "mine.py").write_text(code)
        (tmp_path / "space.yaml").write_text(space)
        return load_space(tmp_path / "space.yaml", {})

    return load


def test_what_a_hypermodel_declares_is_searched_unless_the_space_says_otherwise(load):
    params = load(space="model: mine.py:Mine\nparams: {kind: tanh}").params
    assert {name: parameter.landmarks for name, parameter in params.items()} == {
        "depth": (1, 2),
        "units_0": (8, 16, 24),
        "units_1": (8, 16, 24),
        "kind": ("tanh",),
        "learning_rate": (1e-4, 1e-2),
    }
    assert params["learning_rate"].log


def test_a_trials_values_reach_it_and_logits_become_probabilities(load):
    network = networks.build({"model": load().model[0], "image_size": 40, "depth": 1, "units_0": 16}, 3).whole
    assert network.count_params() == 4 * 16 + 17 * 3
    assert np.asarray(network(np.ones((1, 40, 40, 3)))).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("class Mine", "class Mines", "Did you mean 'Mines'"),
        ("import keras,", "import kerass,", "cannot be imported"),
        ("Dense(self.classes)", "Dense(7)", "an output for each of 2 classes"),
        ("Input(self.shape)", "Input((32, 32, 1))", "square RGB"),
        ("Input(self.shape),", "Input(self.shape), keras.layers.Lambda(lambda x: x / 255),", "use no lambda"),
    ],
)
def test_a_model_that_could_not_be_registered_is_refused_before_training(load, old, new, expected):
    with pytest.raises(InputError, match=expected):
        family(load(MODEL.replace(old, new)).model[0])(2, 32).prepare({})
