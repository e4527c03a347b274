"""Proposing, pruning and ranking, on invented curves."""

import time

import pytest

from plans import PLAN
from search.errors import SearchError
from search.space.schema import Space
from search.training.records import Abandoned, Checkpoint, Completed, Failed, Footprint, Halted
from search.trials.conductor import Conductor
from search.trials.course import Course
from search.trials.study import Study
from search.workspace import SearchFolder

SIZE = Footprint(1, 1, 1, 1, 0)
RANGE = {"learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}}


@pytest.fixture
def start(tmp_path):
    """Opens a new search, or again the one called `name`."""

    def start(params=RANGE, trials=None, seconds=None, elapsed=0, seed=0, name=None, **settings):
        folder = SearchFolder(tmp_path / (name or str(len(list(tmp_path.iterdir())))))
        folder.path.mkdir(exist_ok=True)
        plan = PLAN.model_copy(update={"trials": trials, "seconds": seconds})
        space = Space(model="rccgnet", params=params, **settings)
        study = Study(f"sqlite:///{folder.study}", folder.name, space, seed)
        return Conductor(study, plan, Course.open(folder, plan, time.time() - elapsed), folder, []), study

    return start


def play(conductor, curve, score=None):
    """Run the next trial along a curve of twelve values; returns the step at which it ended."""
    number = conductor.next_trial().number
    for step, auc in enumerate(curve, 1):
        if not conductor.report(number, Checkpoint((step - 1) // 4, step, 1, 1, auc, auc, None)):
            return step
    conductor.report(number, Completed(score or curve[-1], SIZE, None))
    return 12


def test_a_pruned_trial_cannot_win(start):
    conductor, study = start()
    for final in (0.70, 0.72, 0.71):
        play(conductor, [0.99] * 4 + [0.8] * 7 + [final])
    assert play(conductor, [0.95] * 12) == 1
    assert [(one.state, one.score) for one in study.outcomes()[2:]] == [("complete", 0.71), ("pruned", None)]
    assert study.best().number == 1


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_trials_are_pruned_within_and_between_folds_but_not_the_first_three(start, metric):
    conductor, _ = start(metric=metric)
    assert [play(conductor, [auc] * 12) for auc in (0.9, 0.88, 0.5)] == [12, 12, 12]
    assert play(conductor, [0.6] * 12) == 1
    assert play(conductor, [0.88] * 12) == 4
    assert play(conductor, [0.95] * 7 + [0.8] * 5) == 8
    assert play(conductor, [0.95] * 8 + [0.6] * 4) == 12


def test_the_lowest_log_loss_wins(start):
    conductor, study = start(metric="log_loss")
    for loss in (0.5, 0.3, 0.4):
        play(conductor, [0.9] * 12, loss)
    assert study.best().score == 0.3


def test_starts_come_first_and_proposals_repeat_with_the_seed(start):
    def rates(seed):
        conductor, _ = start(start=[{"learning_rate": 5e-3}], seed=seed)
        return [conductor.next_trial().values["learning_rate"] for _ in range(3)]

    assert rates(0)[0] == 5e-3
    assert rates(0) == rates(0) != rates(1)


def test_a_small_space_has_each_configuration_tried_once(start):
    conductor, _ = start({"scr": [True, False], "blocks": {"choices": [1, 2], "when": {"scr": True}}})
    tried = [
        (trial.values["scr"], trial.values.get("blocks", 0)) for trial in iter(conductor.next_trial, None)
    ]
    assert sorted(tried) == [(False, 0), (True, 1), (True, 2)]


def test_the_limit_of_trials_is_kept(start):
    assert len(list(iter(start(trials=5)[0].next_trial, None))) == 5


def test_no_trial_starts_at_the_end_but_the_only_one_is_never_cut_off(start):
    conductor, _ = start(seconds=100, elapsed=99)
    trial = conductor.next_trial()
    assert conductor.next_trial() is None
    assert not conductor.overdue()
    conductor.report(trial.number, Completed(0.9, SIZE, None))
    assert conductor.overdue()


def test_a_search_whose_first_trials_all_fail_stops(start):
    conductor, study = start()
    for trial in iter(conductor.next_trial, None):
        conductor.report(trial.number, Failed("no memory"))
    assert [one.reason for one in study.outcomes()] == ["no memory"] * 3


def test_failures_do_not_stop_a_search_that_works(start):
    conductor, _ = start()
    conductor.report(conductor.next_trial().number, Checkpoint(1, 5, 1, 1, 0.9, 0.9, None))
    for _ in range(5):
        conductor.report(conductor.next_trial().number, Failed("no memory"))
    assert conductor.next_trial()


def test_the_first_trials_leave_time_for_three(start):
    conductor, _ = start(seconds=280)
    first, second, third, fourth = (conductor.next_trial().allowance.deadline for _ in range(4))
    assert first + 45 < second < third - 45
    assert third == fourth


def test_one_failure_costs_one_trial(start):
    conductor, study = start()
    conductor.report(conductor.next_trial().number, Failed("no memory"))
    conductor.report(conductor.next_trial().number, Abandoned("too slow"))
    play(conductor, [0.8] * 12)
    assert [one.state for one in study.outcomes()] == ["failed", "pruned", "complete"]


def test_a_search_in_which_nothing_fits_the_limits_does_not_wait_for_its_time(start):
    conductor, study = start(seconds=3600)
    for trial in iter(conductor.next_trial, None):
        conductor.report(trial.number, Abandoned("over max_parameters"))
    assert len(study.outcomes()) == 50


def test_a_search_that_is_opened_again_before_each_trial_proposes_and_prunes_the_same(start):
    def course(name, reopen):
        conductor, study = start(name=name)
        for number in range(10):
            conductor, study = start(name=name) if reopen else (conductor, study)
            play(conductor, [0.7 + number * 7 % 10 / 40] * 12)
        return [(one.values, one.state, len(one.curve)) for one in study.outcomes()]

    unbroken = course("unbroken", reopen=False)
    assert {state for _, state, _ in unbroken} == {"complete", "pruned"}
    assert course("broken", reopen=True) == unbroken


def test_an_interrupted_trial_goes_on_first_and_no_point_is_doubled(start):
    conductor, _ = start(name="it", trials=1)
    begun = conductor.next_trial()
    for step in range(1, 7):
        conductor.report(0, Checkpoint((step - 1) // 4, step, 1, 1, 0.8, 0.8, None))
    conductor, study = start(name="it", trials=1)
    assert conductor.next_trial().values == begun.values
    for step in range(4, 13):
        assert conductor.report(0, Checkpoint((step - 1) // 4, step, 1, 1, 0.9, 0.9, None))
    conductor.report(0, Completed(0.9, SIZE, None))
    assert conductor.done
    assert [point.step for point in study.outcomes()[0].curve] == list(range(1, 13))


def test_a_trial_is_retried_twice_when_its_worker_dies(start):
    conductor, study = start(trials=2)
    numbers = []
    for trial in iter(conductor.next_trial, None):
        assert not conductor.done
        numbers.append(trial.number)
        conductor.lose(trial.number)
    assert numbers == [0, 0, 0, 1, 1, 1]
    assert all("died 3 times" in one.reason for one in study.outcomes())


def test_a_full_disk_stops_the_search_and_costs_no_trial(start, tmp_path):
    conductor, study = start(name="it")
    conductor.next_trial()
    (weights := SearchFolder(tmp_path / "it").weights(0, 0)).parent.mkdir(parents=True)
    weights.touch()
    with pytest.raises(SearchError, match="No space"):
        conductor.report(0, Halted("No space left"))
    assert (study.outcomes()[0].state, weights.exists()) == ("running", True)


def test_the_clock_stands_still_between_commands_and_an_extension_counts_from_its_own(tmp_path):
    folder, plan = SearchFolder(tmp_path), PLAN.model_copy(update={"seconds": 600})
    Course.open(folder, plan, time.time() - 200).save()
    resumed = Course.open(folder, plan, time.time() - 30)
    resumed.forgive_restart(12)
    assert resumed.end - time.time() == pytest.approx(412, abs=2)
    resumed.extend(None, 100)
    assert resumed.end - time.time() == pytest.approx(70, abs=2)


def test_a_late_restart_neither_starves_nor_cuts_off_an_interrupted_trial(start):
    conductor, _ = start(name="it", seconds=300)
    play(conductor, [0.8] * 12)
    conductor.next_trial()
    conductor, _ = start(name="it", seconds=300, elapsed=400)
    allowance = conductor.next_trial().allowance.begun(2 / 3)
    assert allowance.end() - time.time() == pytest.approx(60, abs=1)
    assert not conductor.overdue()


def test_a_search_that_worked_stops_once_nothing_works_any_more(start):
    conductor, study = start()
    play(conductor, [0.8] * 12)
    for trial in iter(conductor.next_trial, None):
        conductor.report(trial.number, Failed("gone"))
    assert len(study.outcomes()) == 13


def test_an_extension_tries_the_failed_configurations_of_a_small_space_once_more(start):
    def fail_all(conductor):
        for trial in iter(conductor.next_trial, None):
            conductor.report(trial.number, Failed("out of memory"))

    small = {"name": "it", "params": {"width": [8, 16]}}
    conductor, study = start(**small)
    play(conductor, [0.8] * 12)
    fail_all(conductor)
    assert start(**small)[0].next_trial() is None
    study.forgive_failures()
    fail_all(start(**small)[0])
    _, failed, again = study.outcomes()
    assert again.values == failed.values
