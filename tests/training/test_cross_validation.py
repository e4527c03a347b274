import shutil
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from search.space.choosing import Limits
from search.space.recipe import Augmentation, Recipe
from search.splits.cohort import TEST, Cohort
from search.training import activations, networks, records
from search.training.activations import ActivationCache
from search.training.clock import Allowance, OutOfTime
from search.training.inputs import Pixels
from search.training.learner import Learner
from search.training.records import Abandoned, Checkpoint, Completed, Task, Trial
from search.training.schedules import Schedule
from search.training.trial import cross_validate, refit
from search.workspace import SearchFolder
from tiny_backbone import save_tiny_backbone

TINY = {"model": "rccgnet", "image_size": 32, "batch_size": 8, "width": 8, "stages": 1, "scr": False}


@pytest.fixture
def cohort():
    """24 patients of 4 images; a third of them are of class 1, and the last six are the test set."""
    patients = np.repeat(range(24), 4)
    folds = np.where(patients < 18, patients // 3 % 3, TEST)
    return Cohort(
        np.arange(96), (patients % 3 == 0).astype(int), np.full(96, -1), patients, patients, folds[None]
    )


@pytest.fixture
def task(cohort, tmp_path):
    noise = np.random.default_rng(0).integers(0, 120, (96, 32, 32, 3))
    np.save(tmp_path / "pixels.npy", (noise + 100 * cohort.labels[:, None, None, None]).astype(np.uint8))
    folder = SearchFolder(tmp_path / "search")
    cohort.save(folder.cohort)
    return Task(folder, tmp_path / "pixels.npy", 2, "roc_auc", "patient", "mean", 0, "float32", tmp_path, 1)


def test_a_trial_learns_and_keeps_its_predictions_and_weights(task, cohort):
    values = TINY | {"epochs": 8}
    *checkpoints, end = cross_validate(task, Trial(0, values, Allowance()))
    assert isinstance(end, Completed)
    assert end.score > 0.95
    assert [one.step for one in checkpoints] == list(range(1, 13))
    stored = records.out_of_fold(task.folder, 0, cohort.training)[0]
    network = networks.build(values, 2).whole
    for fold, held_out in enumerate(cohort.training.held_out):
        network.set_weights(records.fold_weights(task.folder.weights(0, fold)))
        images = np.load(task.pixels)[cohort.training.rows[held_out]].astype("float32")
        np.testing.assert_allclose(network(images), stored[held_out], atol=1e-4)


def test_a_folds_weights_owe_nothing_to_its_held_out_or_test_patients(task, cohort):
    """Their pixels could get in through SMOTE, batch statistics, early stopping or an earlier fold."""
    trial = Trial(
        0, TINY | {"epochs": 3, "balance": "smote", "patience": 1, "stain_jitter": 0.1}, Allowance()
    )

    def weights():
        shutil.rmtree(task.folder.trial(0), ignore_errors=True)
        list(cross_validate(task, trial))
        return [
            np.concatenate(records.fold_weights(task.folder.weights(0, fold)), axis=None) for fold in range(3)
        ]

    before = weights()
    pixels = np.load(task.pixels)
    unseen = np.isin(cohort.folds[0], (2, TEST))
    pixels[unseen] = 255 - pixels[unseen]
    np.save(task.pixels, pixels)
    assert [np.array_equal(*pair) for pair in zip(before, weights(), strict=True)] == [False, False, True]


def test_a_trial_that_is_taken_up_again_repeats_no_fold_and_ends_the_same(task):
    trial = Trial(
        0, {"model": "cnn", "image_size": 32, "batch_size": 8, "filters": 4, "epochs": 2}, Allowance()
    )
    unbroken = list(cross_validate(task, trial))
    first_fold = task.folder.weights(0, 0).stat()
    for fold in (1, 2):
        task.folder.weights(0, fold).unlink()
    assert list(cross_validate(task, trial)) == unbroken[3:]
    assert task.folder.weights(0, 0).stat().st_mtime_ns == first_fold.st_mtime_ns


def test_a_refit_learns_from_every_fold_and_from_no_test_patient(task, cohort):
    trial = Trial(0, TINY | {"epochs": 2}, Allowance())
    list(cross_validate(task, trial))

    def weights_after_changing(fold):
        pixels = np.load(task.pixels)
        pixels[cohort.folds[0] == fold] //= 2
        np.save(task.pixels, pixels)
        task.folder.refit_weights(0).unlink(missing_ok=True)
        return np.concatenate(records.fold_weights(refit(task, trial)), axis=None)

    weights = [weights_after_changing(fold) for fold in (None, TEST, 0, 2)]
    assert [np.array_equal(*pair) for pair in pairwise(weights)] == [True, False, False]
    assert records.fold_end(task.folder.refit_weights(0)).epochs == 2


def test_a_trial_keeps_to_its_allowance_and_still_finishes_every_fold(task):
    started = time.time()
    reports = list(
        cross_validate(task, Trial(0, TINY | {"max_epochs": 100_000}, Allowance(6, started + 100)))
    )
    assert isinstance(reports[-1], Completed)
    assert 5 < time.time() - started < 9


@pytest.mark.parametrize(
    ("limits", "ending"),
    [
        (Limits(max_parameters=30_000), Abandoned),  # one network has 18,000, and the model three of them
        (Limits(max_latency_ms=1e-3), Abandoned),
        (Limits(max_parameters=60_000, max_latency_ms=1000), Checkpoint),
    ],
)
def test_a_model_over_the_limits_is_not_trained(task, limits, ending):
    assert isinstance(
        next(cross_validate(replace(task, limits=limits), Trial(0, TINY | {"epochs": 1}, Allowance()))),
        ending,
    )


def test_a_diverging_loss_is_an_error(task):
    values = TINY | {"optimizer": "sgd", "learning_rate": 1e30, "epochs": 2}
    with pytest.raises(FloatingPointError, match="learning_rate"):
        list(cross_validate(task, Trial(0, values, Allowance())))


def test_the_papers_schedule_halves_the_rate_after_five_epochs_without_gain():
    schedule = Schedule(Recipe(schedule="plateau", learning_rate=1e-3, patience=11))
    rates = []
    for accuracy in [0.5, 0.6, *[0.60005] * 11]:
        assert not schedule.exhausted
        schedule.improved(accuracy)
        rates.append(schedule.rate(0.5))
    assert rates == [1e-3] * 6 + [5e-4] * 5 + [2.5e-4] * 2
    assert schedule.exhausted


def test_the_default_schedule_warms_up_and_decays_to_zero():
    rates = [Schedule(Recipe(learning_rate=1)).rate(progress) for progress in (0, 0.1, 0.55, 1)]
    assert rates == pytest.approx([0.1, 1, 0.5, 0])


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    backbone = str(save_tiny_backbone(tmp_path_factory.mktemp("backbone")))
    return {
        "model": "transfer",
        "backbone": backbone,
        "freeze_ratio": 0.8,
        "image_size": 32,
        "batch_size": 8,
    }


class TestFrozenPart:
    @pytest.fixture
    def pixels(self, task):
        return Pixels(np.load(task.pixels), np.arange(96), 32, Augmentation())

    def test_cached_and_uncached_passes_agree(self, values, pixels, tmp_path):
        network = networks.build(values, 2)
        cached = ActivationCache(tmp_path / "cache", 1e9).get(
            network, pixels, "store", Recipe(poses=2, views=0), np.inf
        )
        everything = np.arange(96)
        uncached = Learner(network.whole, Recipe()).predict(pixels, everything, 2)
        np.testing.assert_allclose(
            Learner(network.trained, Recipe()).predict(cached, everything, 2), uncached, atol=2e-3
        )
        assert not np.allclose(*cached.views)

    def test_it_is_computed_once_for_all_folds_and_trials(self, values, task, monkeypatch):
        computed, compute = [], activations._write
        monkeypatch.setattr(
            activations, "_write", lambda *given: computed.append(given[2]) or compute(*given)
        )
        for number, more in enumerate([{"balance": "smote"}, {"head": "linear", "optimizer": "adabound"}]):
            reports = list(cross_validate(task, Trial(number, values | more | {"epochs": 1}, Allowance())))
            assert "blocks" in reports[-1].frozen_key
        assert len(computed) == 2  # the plain view and a random one

    @pytest.mark.parametrize("kept", [0, 500])
    def test_a_file_that_a_power_cut_left_short_is_made_again(self, values, pixels, tmp_path, kept):
        cache, network = ActivationCache(tmp_path / "cache", 1e9), networks.build(values, 2)
        expected = np.array(cache.get(network, pixels, "store", Recipe(views=0), np.inf).views)
        [file] = cache.folder.glob("*.npy")
        file.write_bytes(file.read_bytes()[:kept])
        np.testing.assert_array_equal(
            cache.get(network, pixels, "store", Recipe(views=0), np.inf).views, expected
        )

    def test_the_cache_keeps_within_its_budget(self, values, pixels, tmp_path):
        network = networks.build(values, 2)
        view_bytes = 2 * 96 * np.prod(network.frozen.output_shape[1:])
        cache = ActivationCache(tmp_path / "cache", 2.5 * view_bytes)
        for source in ("one", "another"):
            assert len(cache.get(network, pixels, source, Recipe(views=3), np.inf).views) == 2
        assert len(list(cache.folder.glob("*.npy"))) == 2

    def test_training_goes_on_uncached_if_nothing_fits(self, values, task):
        reports = cross_validate(replace(task, cache_gb=1e-9), Trial(0, values | {"epochs": 1}, Allowance()))
        assert isinstance(next(reports), Checkpoint)
        assert not list(task.cache.rglob("activations/*.npy"))

    def test_a_backbone_that_is_too_slow_is_given_up(self, values, pixels, tmp_path, monkeypatch):
        monkeypatch.setattr(activations, "SECONDS_TO_JUDGE", 0)
        with pytest.raises(OutOfTime):
            ActivationCache(tmp_path / "cache", 1e9).get(
                networks.build(values, 2), pixels, "store", Recipe(), time.time()
            )
        assert not list((tmp_path / "cache").glob("*.npy"))
