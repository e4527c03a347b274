import keras
import pytest

from tiny_backbone import save_tiny_backbone, save_tiny_dinov2


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    return str(save_tiny_backbone(tmp_path_factory.mktemp("tiny_resnet")))


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    return str(save_tiny_dinov2(tmp_path_factory.mktemp("tiny_dinov2")))


@pytest.fixture(autouse=True)
def _seeded_float32():
    keras.config.set_dtype_policy("float32")
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.fixture(scope="session")
def values_of():
    """A family's default values, with some changed."""
    import keras_tuner

    def values(family, **changes):
        hp = keras_tuner.HyperParameters()
        family.declare_hyperparameters(hp)
        assert set(changes) <= set(hp.values)
        return hp.values | changes

    return values
