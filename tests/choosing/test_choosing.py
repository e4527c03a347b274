"""Ensembles, calibration and the correction for selection, on invented predictions."""

import numpy as np
import optuna
import pytest

from search.choosing import calibration
from search.choosing.calibration import Aim, fit_rule
from search.choosing.choice import choose
from search.choosing.judging import Judge
from search.errors import InputError
from search.inference.combining import Combination
from search.scoring.scores import Predictions
from search.space.choosing import DecisionSettings, EnsembleSettings
from search.splits.cohort import Cohort
from search.training.records import RUNGS
from search.trials.pruner import PeerPruner

ALL = EnsembleSettings(methods=("vote", "mean", "weighted", "stacking"), proposals=20)
AIM = Aim("roc_auc", ("a", "b"), positive=1)


def judge_of(patients, images=1, repeats=1):
    owner = np.repeat(range(patients), images)
    folds = np.stack([owner // 2 // (1 + repeat) % 3 for repeat in range(repeats)])
    cohort = Cohort(np.arange(len(owner)), owner % 2, np.full(len(owner), -1), owner, owner, folds)
    return Judge(cohort, "roc_auc", "image", "mean")


def two_classes(logits):
    positive = 1 / (1 + np.exp(-logits))
    return np.stack([1 - positive, positive], axis=-1).astype(np.float32)


def trials_of(judge, skills, rng):
    signal = np.multiply.outer(skills, judge.cohort.labels - 0.5)[:, None]
    return two_classes(signal + rng.normal(size=(len(skills), *judge.cohort.folds.shape)))


def chosen(trials, judge, settings=ALL, fits=lambda _: True, pruned=(), levels=("image",)):
    return choose(trials, pruned, judge, levels, AIM, settings, fits, 0)


@pytest.mark.parametrize("method", ALL.methods)
def test_each_method_combines_independent_trials_into_a_better_model(method):
    judge = judge_of(600)
    trials = trials_of(judge, [1, 1, 1, 0, 0], np.random.default_rng(0))
    choice = chosen(trials, judge, EnsembleSettings(methods=(method,), proposals=20))
    assert choice.winner.combination.method == method
    assert set(choice.winner.members) >= {0, 1, 2}
    fresh = trials_of(judge, [1, 1, 1, 0, 0], np.random.default_rng(1))
    assert judge.merit(choice.winner.predict(fresh)) > judge.merit(fresh[0]) + 0.05


def test_searched_weights_favour_the_better_member():
    judge = judge_of(2000)
    settings = EnsembleSettings(methods=("weighted",), members=("best3",))
    ensemble = chosen(
        trials_of(judge, [1.5, 0.8, 0.1], np.random.default_rng(0)), judge, settings
    ).judged.ensemble
    assert ensemble.members == [0, 1, 2]
    assert ensemble.combination.weights == sorted(ensemble.combination.weights, reverse=True)


def test_an_ensemble_that_does_not_beat_its_best_member_is_not_the_winner():
    judge = judge_of(300)
    settings = EnsembleSettings(methods=("mean",), members=("best3",))
    choice = chosen(trials_of(judge, [0, 2, 0], np.random.default_rng(0)), judge, settings)
    assert (choice.judged.wins, choice.winner.members) == (False, [1])


def test_an_ensemble_is_judged_on_patients_it_was_not_fitted_on():
    judge = judge_of(90)
    trials = trials_of(judge, [0.5] * 6, np.random.default_rng(0))
    part, labels = judge.parts[0], judge.cohort.labels.copy()
    before = chosen(trials, judge).judged.held_out
    judge.cohort.labels[part] = 1 - labels[part]
    after = chosen(trials, judge).judged.held_out
    assert np.array_equal(before[:, part], after[:, part])
    assert not np.array_equal(before[:, ~part], after[:, ~part])


def test_members_keep_within_the_limits():
    judge = judge_of(300)
    trials = trials_of(judge, [1] * 6, np.random.default_rng(0))
    assert len(chosen(trials, judge, fits=lambda members: len(members) <= 2).winner.members) == 2


def test_a_majority_is_not_overturned_by_one_sure_member():
    members = two_classes(np.array([[0.1], [0.1], [-9]]))
    assert Combination("vote", [1 / 3] * 3).apply(members).argmax() == 1
    assert Combination("mean", [1 / 3] * 3).apply(members).argmax() == 0


def test_a_clear_winner_keeps_its_score_at_every_level_and_over_repeats():
    judge = judge_of(200, images=3, repeats=2)
    trials = trials_of(judge, [0, 1.5, 0.3], np.random.default_rng(0))
    scores = chosen(trials, judge, EnsembleSettings(), levels=("image", "patient")).scores
    assert scores["image"].overall["roc_auc"].value == pytest.approx(judge.merit(trials[1]), abs=0.005)
    assert scores["patient"].overall["roc_auc"].value > 0.94


def test_the_correction_does_not_lose_sight_of_a_rare_class():
    labels, everyone = np.repeat([0, 1, 2], [30, 30, 3]), np.arange(63)
    judge = Judge(
        Cohort(everyone, labels, np.full(63, -1), everyone, everyone, everyone[None] % 3),
        "roc_auc",
        "image",
        "mean",
    )
    trial = np.eye(3)[labels % 2] * 0.9 + 0.1 / 3  # the rare class is always taken for the first
    scores = choose(
        trial[None, None], [], judge, ["image"], Aim("accuracy", ("a", "b", "c")), EnsembleSettings(), all, 0
    ).scores
    assert scores["image"].overall["balanced_accuracy"].value == pytest.approx(2 / 3)


def prune(trials, judge):
    """Run the trials through the real pruner. Those that it stops lose the folds they did not reach."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.RandomSampler(0), pruner=PeerPruner(starts=0)
    )
    complete, pruned = [], []
    for predictions in trials:
        trial, aucs = study.ask(), [judge.take(part).merit(predictions[:, part]) for part in judge.parts]
        for step in range(1, 2 * RUNGS + 1):
            fold = (step - 1) // RUNGS
            trial.report(np.mean(aucs[: fold + 1]), step)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                pruned.append(np.where((judge.cohort.folds <= fold)[..., None], predictions, np.nan))
                break
        else:
            study.tell(trial, np.mean(aucs))
            complete.append(predictions)
    return np.array(complete), pruned


@pytest.mark.full
def test_the_best_of_fifty_useless_trials_is_corrected_to_chance():
    judge, plain, corrected = judge_of(90), [], []
    for repeat in range(40):
        complete, pruned = prune(trials_of(judge, [0] * 50, np.random.default_rng(repeat)), judge)
        assert len(pruned) > 10
        choice = chosen(complete, judge, pruned=pruned)
        plain.append(judge.merit(choice.winner.predict(complete)))
        corrected.append(choice.scores["image"].overall["roc_auc"])
    assert np.mean(plain) > 0.6
    assert np.mean([one.value for one in corrected]) == pytest.approx(0.5, abs=0.025)
    assert np.mean([one.low < 0.5 < one.high for one in corrected]) >= 0.9


class TestRule:
    @staticmethod
    def balanced_model(count, rng, folds=1):
        """A tenth are positive, but the networks were trained as if half were, and are too sure."""
        labels = (rng.random(count) < 0.1).astype(int)
        logits = 3 * (rng.normal(2 * labels - 1, 1) + rng.normal(0, 0.3, (folds, count)))
        return Predictions(labels, two_classes(logits).mean(axis=0), np.arange(count))

    def test_calibration_fitted_out_of_fold_holds_for_the_average_of_the_folds(self):
        rng = np.random.default_rng(0)
        rule, new = fit_rule(self.balanced_model(5000, rng), AIM), self.balanced_model(20_000, rng, folds=3)
        assert new.value("calibration_error") > 0.1
        assert new.under(rule).value("calibration_error") < 0.015
        assert new.under(rule).value("roc_auc") == pytest.approx(new.value("roc_auc"), abs=1e-4)

    def test_the_decision_serves_the_spaces_metric(self):
        fitted_on, new = (self.balanced_model(5000, np.random.default_rng(seed)) for seed in (0, 1))
        balanced, accurate = (
            new.under(fit_rule(fitted_on, Aim(metric, AIM.classes))) for metric in ("roc_auc", "accuracy")
        )
        assert balanced.value("balanced_accuracy") > accurate.value("balanced_accuracy") + 0.05
        assert accurate.value("accuracy") > balanced.value("accuracy") + 0.05

    @pytest.mark.parametrize(("demand", "label"), [("least_recall", 1), ("least_specificity", 0)])
    def test_a_least_recall_or_specificity_holds_on_new_patients(self, demand, label):
        fitted_on, new = (self.balanced_model(20_000, np.random.default_rng(seed)) for seed in (0, 1))
        rule = fit_rule(fitted_on, Aim("roc_auc", AIM.classes, positive=1, **{demand: 0.95}))
        shares = [
            (one.under(rule).predicted[one.labels == label] == label).mean() for one in (fitted_on, new)
        ]
        assert shares[0] >= 0.95
        assert shares[1] == pytest.approx(0.95, abs=0.02)

    def test_the_positive_class_is_the_one_that_is_not_healthy(self):
        pairs = [("cancer", "healthy"), ("normal", "tumour"), ("class0", "class1"), ("abnormal", "normal")]
        positives = [calibration.aim("f1", DecisionSettings(), pair, False).positive for pair in pairs]
        assert positives == [0, 1, 1, 0]
        with pytest.raises(InputError, match="two classes"):
            calibration.aim("f1", DecisionSettings(least_recall=0.9), ("a", "b", "c"), False)
