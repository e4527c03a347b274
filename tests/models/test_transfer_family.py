import gc
import json
import shutil
import weakref
from pathlib import Path

import keras
import numpy as np
import pytest

from search_models.family import FROZEN, TRAINED, UnavailableWeights
from search_models.flops import forward_flops
from search_models.pretrained.presets import locate
from search_models.transfer import Transfer
from tiny_backbone import OFFSET, SCALE, save_tiny_backbone

SIZE = 35
FAMILY = Transfer(classes=3, image_size=SIZE)
IMAGES = np.random.default_rng(0).integers(0, 256, (4, SIZE, SIZE, 3)).astype("float32")
DOWNLOADED = [
    "vgg16",
    "resnet18",
    "resnet50",
    "densenet121",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "efficientnet_b0",
    "dinov2_small",
]


@pytest.fixture
def build(values_of, tiny_resnet):
    return lambda **changes: FAMILY.network(values_of(FAMILY, **{"backbone": tiny_resnet} | changes))


@pytest.fixture
def key(values_of, tiny_resnet):
    return lambda family=FAMILY, **changes: family.frozen_key(
        values_of(family, **{"backbone": tiny_resnet} | changes)
    )


def head_input(model, x):
    return np.asarray(keras.Model(model.inputs[0], model.get_layer("head_norm").input)(x))


def pooled_through_the_cut(network, images):
    return head_input(network.get_layer(TRAINED), np.asarray(network.get_layer(FROZEN)(images)))


def test_every_cut_computes_what_keras_hub_does_on_normalised_pixels(build, tiny_resnet):
    import keras_hub

    backbone = keras_hub.models.Backbone.from_preset(tiny_resnet)
    expected = np.mean(backbone(IMAGES * SCALE + OFFSET), axis=(1, 2))
    np.testing.assert_allclose(head_input(build(freeze_ratio=0), IMAGES), expected, atol=1e-4)
    for ratio in (0.3, 0.8, 1):
        np.testing.assert_allclose(
            pooled_through_the_cut(build(freeze_ratio=ratio), IMAGES), expected, atol=1e-4
        )


@pytest.mark.parametrize("backbone", ["tiny_resnet", "tiny_dinov2"])
def test_the_two_parts_compose_to_the_network(build, backbone, request):
    network = build(backbone=request.getfixturevalue(backbone), freeze_ratio=0.7, head="linear")
    frozen, trained = network.get_layer(FROZEN), network.get_layer(TRAINED)
    np.testing.assert_allclose(trained(np.asarray(frozen(IMAGES))), network(IMAGES), atol=1e-6)
    assert not frozen.trainable_weights
    assert 0.05 < forward_flops(trained) / forward_flops(network) <= 0.3


def test_training_moves_neither_frozen_weights_nor_the_next_build(build):
    network = build(freeze_ratio=0.5)
    frozen_before = network.get_layer(FROZEN).get_weights()
    features_before = pooled_through_the_cut(network, IMAGES)
    network.compile("adam", "sparse_categorical_crossentropy", run_eagerly=True)
    network.train_on_batch(IMAGES, np.array([0, 1, 2, 0]))
    assert not np.allclose(pooled_through_the_cut(network, IMAGES), features_before)
    assert all(map(np.array_equal, network.get_layer(FROZEN).get_weights(), frozen_before))
    np.testing.assert_array_equal(pooled_through_the_cut(build(freeze_ratio=0.5), IMAGES), features_before)


def test_a_frozen_part_is_reused_unless_someone_changed_it(build):
    frozen = build(freeze_ratio=1).get_layer(FROZEN)
    assert build(freeze_ratio=1, head="linear").get_layer(FROZEN) is frozen
    expected = np.asarray(frozen(IMAGES))
    frozen.set_weights([2 * weight for weight in frozen.get_weights()])
    np.testing.assert_array_equal(build(freeze_ratio=1).get_layer(FROZEN)(IMAGES), expected)


def test_a_reused_frozen_part_does_not_keep_old_trials_alive(build):
    trained = weakref.ref(build(freeze_ratio=1).get_layer(TRAINED))
    build(freeze_ratio=1)
    gc.collect()
    assert trained() is None


def test_pooling_all_stages_extends_the_last_stage(build):
    last, every = (
        build(freeze_ratio=1, pooled_stages=name).get_layer(FROZEN)(IMAGES) for name in ("last", "all")
    )
    assert every.shape == (4, 4 * 64)
    np.testing.assert_allclose(every[:, -64:], last, atol=1e-6)


def test_the_key_changes_exactly_with_what_the_frozen_part_computes(key):
    assert key(freeze_ratio=0) is None
    assert key(freeze_ratio=0.5) == key(freeze_ratio=0.501, pooled_stages="all", head="linear")
    assert key(freeze_ratio=1) == key(freeze_ratio=0.999)
    distinct = [
        key(freeze_ratio=0.01),
        key(freeze_ratio=0.5),
        key(freeze_ratio=1),
        key(freeze_ratio=1, pooled_stages="all"),
        key(Transfer(3, 48), freeze_ratio=1),
    ]
    assert len(set(distinct)) == len(distinct)
    assert distinct[3].endswith("6 of 6 blocks, pooling all, 35 px")


def test_new_weights_in_the_same_folder_change_the_key_and_the_network(key, build, tiny_resnet, tmp_path):
    folder = shutil.copytree(tiny_resnet, tmp_path / "weights")
    values = {"backbone": str(folder), "freeze_ratio": 1}
    old_key, old_features = key(**values), build(**values).get_layer(FROZEN)(IMAGES)
    save_tiny_backbone(folder, seed=1)
    assert key(**values) != old_key
    assert not np.allclose(build(**values).get_layer(FROZEN)(IMAGES), old_features)


@pytest.mark.parametrize("ratio", [0, 0.7])
def test_dinov2_trains_and_reloads_at_a_size_its_patches_do_not_divide(
    values_of, tiny_dinov2, ratio, tmp_path
):
    family = Transfer(3, 33)
    images = IMAGES[:, :33, :33]
    network = family.network(values_of(family, backbone=tiny_dinov2, freeze_ratio=ratio))
    network.compile(keras.optimizers.SGD(0.01), "sparse_categorical_crossentropy", run_eagerly=True)
    network.train_on_batch(images, np.array([0, 1, 2, 0]))
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras", compile=False)
    np.testing.assert_allclose(loaded(images), network(images), atol=1e-6)
    assert not [weight for weight in network.trainable_weights if "position" in weight.name]


@pytest.mark.parametrize("kind", ["ViT", "DeiT"])
def test_other_transformers_match_keras_hub_and_reload(values_of, kind, tmp_path):
    import keras_hub

    sizes = {"num_layers": 2, "num_heads": 2, "hidden_dim": 8}
    sizes["mlp_dim" if kind == "ViT" else "intermediate_dim"] = 16
    backbone = getattr(keras_hub.models, f"{kind}Backbone")(
        image_shape=(SIZE, SIZE, 3), patch_size=7, **sizes
    )
    backbone.save_to_preset(str(tmp_path))
    keras_hub.layers.ImageConverter(scale=1 / 255).save_to_preset(str(tmp_path))
    network = FAMILY.network(values_of(FAMILY, backbone=str(tmp_path), freeze_ratio=0.5))
    network.save(tmp_path / "network.keras")
    features = pooled_through_the_cut(keras.saving.load_model(tmp_path / "network.keras"), IMAGES)
    tokens = np.asarray(backbone(IMAGES / 255))
    np.testing.assert_allclose(features, np.hstack([tokens.mean(axis=1), tokens[:, 0]]), atol=1e-4)


def test_a_misspelt_name_gets_the_nearest_one():
    with pytest.raises(UnavailableWeights, match=r"Did you mean 'densenet121'\?.*folder"):
        FAMILY.prepare({"backbone": ["densnet121"]})


@pytest.mark.parametrize(
    ("file", "contents", "message"),
    [
        ("model.weights.h5", None, "has no model.weights.h5"),
        ("model.weights.h5", b"cut short", "Cannot load the weights"),
        ("config.json", None, "has no config.json"),
        ("image_converter.json", None, "how its images are normalised"),
    ],
)
def test_a_damaged_folder_is_refused(tiny_resnet, tmp_path, file, contents, message):
    folder = shutil.copytree(tiny_resnet, tmp_path / "weights")
    (folder / file).unlink()
    if contents:
        (folder / file).write_bytes(contents)
    with pytest.raises(UnavailableWeights, match=message):
        FAMILY.prepare({"backbone": [str(folder)]})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for Hugging Face: `files` can be downloaded while `online`, and are cached after that."""

    class Hub:
        online = True
        files = {"config.json": json.dumps({"pretrained_cfg": {}}), "model.safetensors": ""}

    def download(repository, name, local_files_only):
        cached = tmp_path / "0123456789abcdef" / name
        if not local_files_only:
            if not Hub.online:
                raise ConnectionError("no route to the hub")
            cached.parent.mkdir(exist_ok=True)
            cached.write_text(Hub.files[name])
        if not cached.exists():
            raise FileNotFoundError(name)
        return str(cached)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return Hub


def test_prepared_weights_are_found_without_the_network(hub):
    FAMILY.prepare({"backbone": ["resnet18"]})
    hub.online = False
    assert locate("resnet18").identity == "0123456789ab"
    assert Path(locate("resnet18").folder, "model.safetensors").exists()


def test_an_unreachable_hub_is_reported_with_the_way_round_it(hub):
    hub.online = False
    with pytest.raises(UnavailableWeights, match=r"'resnet18' from hf://timm/.*no route.*folder"):
        FAMILY.prepare({"backbone": ["resnet18"]})


@pytest.mark.full
@pytest.mark.parametrize("backbone", DOWNLOADED)
def test_real_backbones_cut_at_four_fifths_and_reload(values_of, backbone, tmp_path, capsys):
    family, images = Transfer(3, 64), np.random.default_rng(0).uniform(0, 255, (2, 64, 64, 3))
    family.prepare({"backbone": [backbone]})
    network = family.network(values_of(family, backbone=backbone, freeze_ratio=0.8, head="linear"))
    whole = family.network(values_of(family, backbone=backbone, freeze_ratio=1)).get_layer(FROZEN)
    assert capsys.readouterr().out == ""
    np.testing.assert_allclose(pooled_through_the_cut(network, images), whole(images), atol=1e-4)
    assert 0.02 < forward_flops(network.get_layer(TRAINED)) / forward_flops(network) <= 0.2
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    np.testing.assert_allclose(loaded(images), network(images), atol=1e-6)
