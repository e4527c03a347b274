import mlflow
import numpy as np
import pytest

from search.errors import InputError, SearchError
from search.promotion import gate
from search.promotion.history import History
from search.promotion.policy import load_policy
from search.scoring.scores import Predictions, score

LABELS = np.arange(200) % 2
NOISE = np.random.default_rng(0).normal(size=200)


def model(skill):
    positive = 1 / (1 + np.exp(-(skill * (LABELS - 0.5) + NOISE)))
    return Predictions(LABELS, np.c_[1 - positive, positive], np.arange(200))


@pytest.mark.parametrize(("skill", "passed"), [(2.5, True), (2, True), (1.95, True), (1.5, False)])
def test_a_candidate_may_trail_the_champion_only_within_the_margin(skill, passed):
    assert gate.against_champion(model(skill), model(2), load_policy("default")).passed is passed


@pytest.mark.parametrize(
    ("skill", "policy", "passed"),
    [
        (0, "default", [False]),
        (2, "default", [True]),
        (2, "reliable", [True, False]),
        (6, "reliable", [True, True]),
    ],
)
def test_a_candidate_must_beat_chance_and_meet_its_policy(skill, policy, passed):
    checks = gate.on_its_own(score(model(skill), ("a", "b"), False), "b", load_policy(policy))
    assert [check.passed for check in checks] == passed


def test_a_folder_that_is_no_model_does_not_run(tmp_path):
    assert not gate.runs_alone(tmp_path).passed


def test_a_misspelt_policy_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text("margn: 0.1")
    with pytest.raises(InputError, match="Did you mean 'margin'"):
        load_policy(tmp_path / "mine.yaml")


def test_predictions_can_follow_another_order_of_classes():
    reordered = Predictions(np.array([0]), np.array([[0.1, 0.2, 0.7]]), np.array([0])).reordered([2, 0, 1])
    assert (reordered.probabilities.tolist(), reordered.predicted.tolist()) == ([[0.7, 0.1, 0.2]], [0])


def test_rollbacks_walk_back_through_every_move_also_those_made_by_hand(tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    client = mlflow.MlflowClient(uri, uri)
    client.create_registered_model("m")
    for _ in range(3):
        client.create_model_version("m", str(tmp_path))
    History(client, "m").move("promotion", 1, "first")
    stale = History(client, "m")
    client.set_registered_model_alias("m", "champion", "2")
    with pytest.raises(SearchError, match="changed meanwhile"):
        stale.move("promotion", 3, "too late")
    assert History(client, "m").move("promotion", 3, "third").before == 2

    champions = []
    for _ in range(3):
        history = History(client, "m")
        history.move("rollback", history.last_standing().before, "back")
        champions.append(History(client, "m").champion)
    assert champions == [2, 1, None]
    assert [move.kind for move in history.moves] == [
        "promotion",
        "moved by hand",
        "promotion",
        *["rollback"] * 3,
    ]
    with pytest.raises(InputError, match="no move to undo"):
        history.last_standing()
