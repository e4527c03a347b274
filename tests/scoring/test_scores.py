from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from search.inference.pooling import pool
from search.scoring import metrics
from search.scoring.reliability import reliability
from search.scoring.scores import Predictions, score
from search.splits.cohort import Cohort


def test_the_rccgnet_authors_confusion_matrix_gives_their_figures():
    matrix = np.array(
        [[40, 1, 0, 0, 0], [1, 23, 2, 1, 0], [0, 2, 19, 4, 0], [0, 0, 0, 21, 0], [0, 0, 0, 3, 25]]
    )
    labels, predicted = np.divmod(np.repeat(range(25), matrix.ravel()), 5)
    scores = score(Predictions(labels, np.eye(5)[predicted], np.arange(len(labels))), tuple("01234"), True)
    published = {"accuracy": 0.9014, "precision": 0.8978, "recall": 0.8961, "f1": 0.8906}
    assert {name: scores.overall[name].value for name in published} == pytest.approx(published, abs=1e-4)
    assert scores.confusion == matrix.tolist()


@given(st.integers(2, 5), st.integers(0, 1000))
def test_weighted_metrics_equal_scikit_learns_on_repeated_samples(classes, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(40) % classes
    probabilities = rng.integers(1, 5, (40, classes)).astype(float)  # coarse, so that there are ties
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    weights = rng.integers(1, 4, 40)
    ours = metrics.measure(labels, probabilities, probabilities.argmax(axis=1), weights[None].astype(float))
    y, p = labels.repeat(weights), probabilities.repeat(weights, axis=0)
    guess = p.argmax(axis=1)
    expected = {
        "roc_auc": reference.roc_auc_score(np.eye(classes)[y], p),
        "accuracy": reference.accuracy_score(y, guess),
        "balanced_accuracy": reference.balanced_accuracy_score(y, guess),
        "precision": reference.precision_score(y, guess, average="macro", zero_division=0),
        "recall": reference.recall_score(y, guess, average="macro"),
        "specificity": np.mean([reference.recall_score(y != c, guess != c) for c in range(classes)]),
        "f1": reference.f1_score(y, guess, average="macro"),
        "mcc": reference.matthews_corrcoef(y, guess),
        "kappa": reference.cohen_kappa_score(y, guess),
        "quadratic_kappa": reference.cohen_kappa_score(y, guess, weights="quadratic"),
        "log_loss": reference.log_loss(y, p),
    }
    assert {name: metrics.overall(ours[name])[0] for name in expected} == pytest.approx(expected)


def noisy(patients, rng):
    labels = np.arange(patients) % 2
    positive = 1 / (1 + np.exp(-rng.normal(labels, 1)))
    return labels, np.stack([1 - positive, positive], axis=1)


def test_more_images_of_the_same_patients_do_not_narrow_an_interval():
    labels, probabilities = noisy(40, np.random.default_rng(0))
    once = score(Predictions(labels, probabilities, np.arange(40)), ("a", "b"), False)
    often = Predictions(labels.repeat(20), probabilities.repeat(20, axis=0), np.arange(40).repeat(20))
    assert dict(score(often, ("a", "b"), False).overall["roc_auc"]) == pytest.approx(
        dict(once.overall["roc_auc"])
    )
    by_patient = once.overall["roc_auc"]
    by_image = score(replace(often, groups=np.arange(800)), ("a", "b"), False).overall["roc_auc"]
    assert by_patient.high - by_patient.low > 3 * (by_image.high - by_image.low)


def test_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    truth = 0.7602  # of two unit normals that lie one apart
    scores = (score(Predictions(*noisy(60, rng), np.arange(60)), ("a", "b"), False) for _ in range(200))
    assert (
        np.mean([one.overall["roc_auc"].low < truth < one.overall["roc_auc"].high for one in scores]) >= 0.9
    )


def test_a_class_with_under_five_patients_gets_no_interval():
    labels = np.repeat([0, 1], [20, 4])
    scores = score(
        Predictions(labels, noisy(24, np.random.default_rng(0))[1], np.arange(24)), ("a", "b"), False
    )
    assert scores.classes["b"]["recall"].low is None
    assert scores.classes["a"]["recall"].low < scores.classes["a"]["recall"].value
    assert "quadratic_kappa" not in scores.overall


def test_images_are_pooled_into_their_patients():
    patients = np.array([7, 7, 3, 3])
    cohort = Cohort(
        np.arange(4), np.array([1, 1, 0, 0]), np.full(4, -1), patients, patients, np.zeros((1, 4))
    )
    probabilities = np.array([[0.6, 0.4], [0.2, 0.8], [0.9, 0.1], [0.5, 0.5]])
    pooled = Predictions.pooled(cohort, probabilities, "patient", "mean")
    assert cohort.levels == ["image", "patient"]
    assert pooled.labels.tolist() == [0, 1]
    np.testing.assert_allclose(pooled.probabilities, [[0.7, 0.3], [0.4, 0.6]])


def test_max_and_top_k_pooling_heed_a_small_focus():
    tumour = np.r_[np.full(10, 0.9), np.full(90, 0.1)]
    tumour[0] = 0.99
    pooled = {
        way: pool(np.c_[1 - tumour, tumour], np.zeros(100), way)[0, 1] for way in ("mean", "max", "top_k")
    }
    assert pooled == pytest.approx({"mean": 0.1809, "max": 0.99 / 1.89, "top_k": 0.909 / 1.809})


def of_matrix(matrix):
    labels, predicted = np.divmod(np.repeat(range(4), np.ravel(matrix)), 2)
    return score(
        Predictions(labels, np.eye(2)[predicted], np.arange(len(labels))), ("normal", "tumour"), False
    )


def test_the_odds_ratio_and_the_reliability_verdict():
    good, poor = of_matrix([[97, 3], [10, 90]]), of_matrix([[90, 10], [10, 90]])
    assert good.classes["tumour"]["dor"].value == pytest.approx(90.5 * 97.5 / (3.5 * 10.5))
    assert reliability(good, "tumour").reliable
    assert not reliability(good, "normal").reliable
    assert [text.split()[0] for text in reliability(poor, "tumour").shortfalls] == [
        "specificity",
        "precision",
        "odds",
    ]


def test_a_faultless_result_on_few_patients_still_has_a_wide_interval():
    auc = of_matrix([[5, 0], [0, 2]]).overall["roc_auc"]
    assert (auc.value, auc.high) == (1, 1)
    assert auc.low < 0.55
    assert of_matrix([[40, 0], [0, 5]]).overall["roc_auc"].low > 0.7


def test_calibration_error_is_the_gap_between_probability_and_frequency():
    labels, stated = np.tile([1, 1, 1, 0], 10), np.full(40, 0.95)
    assert Predictions(labels, np.c_[1 - stated, stated], np.arange(40)).value(
        "calibration_error"
    ) == pytest.approx(0.2)


@pytest.mark.parametrize("counts", [(23, 1), (22, 2), (20, 4), (18, 5, 2), (6, 5, 4, 3, 2)])
def test_a_useless_model_rarely_looks_better_than_chance_on_rare_classes(counts):
    labels, rng = np.repeat(range(len(counts)), counts), np.random.default_rng(0)
    useless = (
        Predictions(labels, rng.dirichlet([1] * len(counts), len(labels)), np.arange(len(labels)))
        for _ in range(200)
    )
    assert (
        np.mean(
            [score(one, tuple("abcde"[: len(counts)]), False).overall["roc_auc"].low > 0.5 for one in useless]
        )
        <= 0.05
    )
