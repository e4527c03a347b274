import numpy as np
import pytest
from keras import ops

from search.inference.poses import posed
from search.space.recipe import Augmentation
from search.training import inputs
from search.training.augmentation import augment
from search.training.balancing import balanced
from search.training.inputs import Activations, Pixels

STILL = Augmentation(flips="none", rotations=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("counts", [(50, 7, 2), (20, 1), (2600, 1100)])
def test_smote_evens_the_classes_with_parents_of_one_class_from_the_given_samples(counts, rng):
    labels = np.full(3 * sum(counts), -1)
    positions = rng.choice(len(labels), sum(counts), replace=False)
    labels[positions] = np.repeat(range(len(counts)), counts)
    features = rng.normal(size=(len(labels), 4))
    examples = balanced("smote", positions, labels[positions], features.__getitem__, rng)
    first, second = labels[examples.parents.T]
    assert np.bincount(first).tolist() == [max(counts)] * len(counts)
    assert (first == second).all()
    assert ((examples.blend >= 0) & (examples.blend <= 1)).all()


def test_smote_blends_neighbours(rng):
    labels = np.repeat([0, 1], [200, 20])
    features = rng.normal(size=(220, 3)) + 100 * (np.arange(220) % 2)[:, None]
    parents = balanced("smote", np.arange(220), labels, features.__getitem__, rng).parents[220:]
    assert (parents[:, 0] % 2 == parents[:, 1] % 2).all()
    assert (parents[:, 0] != parents[:, 1]).all()


def test_class_weights_give_each_class_the_same_total(rng):
    labels = np.repeat([0, 1], [30, 10])
    weights = balanced("class_weights", np.arange(40), labels, None, rng).weights
    assert np.bincount(labels, weights) == pytest.approx([20, 20])


def test_a_blend_lies_between_its_parents_without_wrapping(rng):
    store = np.stack([np.full((8, 8, 3), value, np.uint8) for value in (200, 10)])
    batch = Pixels(store, np.arange(2), 8, STILL).varied(np.array([[0, 1], [1, 1]]), np.array([0.5, 0]), rng)
    assert [np.unique(image).tolist() for image in batch] == [[105], [10]]


@pytest.mark.parametrize(
    ("flips", "rotations", "poses"),
    [("none", False, 1), ("horizontal", False, 2), ("both", False, 4), ("both", True, 8)],
)
def test_flips_and_rotations_give_the_expected_poses(flips, rotations, poses, rng):
    images = np.repeat(rng.uniform(0, 255, (1, 4, 4, 3)).astype(np.float32), 200, axis=0)
    assert (
        len(np.unique(augment(images, Augmentation(flips=flips, rotations=rotations), rng), axis=0)) == poses
    )


def test_stain_jitter_changes_tissue_and_leaves_glass_white(rng):
    images = np.full((20, 2, 2, 3), 255, np.float32)
    images[:, 0] = (150, 80, 160)
    jittered = np.asarray(augment(images, STILL.model_copy(update={"stain_jitter": 0.2}), rng))
    assert (jittered[:, 1] == 255).all()
    assert 3 < jittered[:, 0, 0, 1].std() < 25


def test_a_slight_warp_moves_an_image_slightly(rng):
    ramp = np.linspace(0, 255, 32, dtype=np.float32)
    images = np.tile((ramp[:, None, None] + ramp[None, :, None]) / 2, (50, 1, 1, 3))
    slight, strong = (
        np.abs(augment(images, STILL.model_copy(update={"warp": warp}), rng) - images).mean()
        for warp in (0.01, 0.3)
    )
    assert 0 < slight < 1.5 < 10 < strong


def test_batches_are_the_same_from_the_store_from_memory_and_from_the_device(rng, monkeypatch):
    store, rows = rng.integers(0, 256, (9, 8, 8, 3), np.uint8), np.array([7, 2, 4, 0])
    views = list(rng.normal(size=(3, 4, 2, 2, 5)).astype(np.float16))
    parents, blend = np.array([[0, 3], [2, 2], [1, 0]]), np.array([0.3, 0, 0.8])

    def batches(source):
        return source.varied(parents, blend, np.random.default_rng(0)), source.plain(parents[:, 0], 2)

    pixels = [Pixels(store, rows, 8, Augmentation(stain_jitter=0.1), limit) for limit in (0, 1e6, 0)]
    activations = [Activations(views, limit) for limit in (0, 1e6)]
    assert isinstance(pixels[0].kept, np.ndarray)
    monkeypatch.setattr(inputs, "PRIVATE_BYTES", 0)
    assert pixels[2].kept is activations[0].kept is None
    assert ops.is_tensor(pixels[1].kept)
    assert ops.is_tensor(activations[1].kept)
    for first, *others in (pixels, activations):
        for other in others:
            np.testing.assert_allclose(batches(other), batches(first), atol=1e-3)
    np.testing.assert_array_equal(batches(pixels[0])[1], posed(store[[7, 4, 2]], 2))
