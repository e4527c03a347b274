"""One real search, with Ray, Optuna and MLflow, and what can be done with its model."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
from PIL import Image

from search.data import synthetic

SPACE = """
model: rccgnet
params: {width: 8, scr: false, epochs: 6, poses: 2, balance: smote, optimizer: sgd,
         learning_rate: [0.02, 1e-9, 1e+30, 0.03, 0.025, 1e-8]}
start: [{learning_rate: 0.02}, {learning_rate: 1e+30}, {learning_rate: 0.03}, {learning_rate: 0.025}]
"""
DATA = ("--data", "grades", "--patient", synthetic.PATIENT_PATTERN)


@pytest.fixture(scope="module")
def shell(shared_shell):
    synthetic.write(shared_shell.folder / "grades", patients=(12, 0, 0, 0, 8), images=6)
    (shared_shell.folder / "mine.yaml").write_text(SPACE)
    for name in ("models", "search"):
        (shared_shell.folder / f"{name}.py").write_text(
            "raise SystemExit('a module of the user was imported')"
        )
    return shared_shell


@pytest.fixture(scope="module")
def finished(shell):
    return shell("run", "mine.yaml", *DATA, "--json")


@pytest.fixture(scope="module")
def predicted(shell, finished):
    return shell("predict", "grades", "grades", "--json").json["predictions"]


def test_the_result_has_the_promised_keys_and_a_good_model(finished):
    result = finished.json
    assert {"name", "seconds", "report", "metric", "level", "data", "trials", "best", "cv", "test"} <= set(
        result
    )
    assert result["model"] == {"name": "grades", "version": 1, "uri": "models:/grades/1"}
    assert result["data"]["classes"]["grade4"] == {"images": 48, "patients": 8}
    assert result["best"]["params"]["learning_rate"] in (0.02, 0.025, 0.03)
    assert result["test"]["roc_auc"]["value"] > 0.9
    assert set(result["levels"]) == {"image", "patient"}


def test_it_talks_only_to_loopback_prints_no_noise_and_leaves_nothing_running(finished):
    assert finished.addresses
    assert all(address.is_loopback for address in finished.addresses)
    assert finished.survivors == []
    ours = (
        "Reading",
        "Decoding",
        "Search",
        "Data:",
        "Patient IDs",
        "Plan:",
        "  roc_auc by",
        "  rccgnet:",
        "Choosing",
    )
    assert [
        line
        for line in finished.err.splitlines()
        if line and not line.startswith(ours) and not re.match(r" +\d+:\d\d  trial ", line)
    ] == []


def test_mlflow_and_the_study_tell_each_trials_true_end(shell, finished):
    [parent], children = shell.runs()
    study = optuna.load_study(
        study_name="mine-1", storage=f"sqlite:///{shell.folder}/searches/mine-1/study.db"
    )
    expected = {
        "COMPLETE": ("complete", "FINISHED"),
        "PRUNED": ("pruned", "KILLED"),
        "FAIL": ("failed", "FAILED"),
    }
    assert [(run.data.tags["state"], run.info.status) for run in children] == [
        expected[trial.state.name] for trial in study.trials
    ]
    assert finished.json["trials"]["failed"] == 1
    assert finished.json["trials"]["pruned"] >= 1
    assert "learning_rate" in children[1].data.tags["reason"]
    assert all(("cv_roc_auc" in run.data.metrics) == (run.info.status == "FINISHED") for run in children)
    assert len(shell.mlflow.get_metric_history(children[0].info.run_id, "fold_roc_auc")) == 3
    assert parent.info.status == "FINISHED"
    assert parent.data.params["data.fingerprint"] == finished.json["data"]["fingerprint"]
    assert {"seed", "version.keras"} <= set(parent.data.params)
    assert shell.mlflow.get_registered_model("grades").aliases == {"challenger": 1}


def test_predict_repeats_the_searchs_own_test_predictions(shell, predicted):
    folder = shell.folder / "searches/mine-1"
    tested = [
        row["source"] for row in csv.DictReader((folder / "samples.csv").open()) if row["fold"] == "test"
    ]
    by_path = {str(shell.folder / row["path"]): [row["p_grade0"], row["p_grade4"]] for row in predicted}
    np.testing.assert_allclose([by_path[path] for path in tested], np.load(folder / "test.npy"), atol=1e-3)


def test_predict_writes_a_table_in_which_names_stay_text(shell, finished):
    Image.open(next((shell.folder / "grades/grade4").iterdir())).resize((200, 150)).save(
        shell.folder / "=1+1.jpg"
    )
    (shell.folder / "broken.png").write_text("not a picture")
    done = shell("predict", "grades@challenger", "=1+1.jpg", "broken.png")
    header, row = csv.reader(io.StringIO(done.out))
    assert header == ["path", "prediction", "p_grade0", "p_grade4"]
    assert row[0] == "'=1+1.jpg"
    assert "broken.png" in done.err


def test_the_registered_model_needs_neither_this_project_nor_a_pickle(shell, predicted):
    source = Path(shell.mlflow.get_model_version_download_uri("grades", "1").removeprefix("file://"))
    script = (
        "import sys, json; sys.modules['search'] = sys.modules['search_models'] = None\n"
        "import mlflow, pandas\n"
        "images = pandas.DataFrame({'image': [open(sys.argv[2], 'rb').read()]})\n"
        "print(mlflow.pyfunc.load_model(sys.argv[1]).predict(images).to_json(orient='records'))"
    )
    command = [sys.executable, "-I", "-c", script, source, shell.folder / predicted[0]["path"]]
    [answer] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert answer["p_grade4"] == pytest.approx(predicted[0]["p_grade4"], abs=1e-4)
    assert not list(source.rglob("*.pkl"))


def test_explain_draws_an_overlay(shell, finished):
    image = next((shell.folder / "grades/grade4").iterdir())
    [picture] = shell("explain", "grades", image, "--out", "pictures", "--json").json["pictures"]
    assert np.asarray(Image.open(shell.folder / picture))[:320, 320:].std(axis=(0, 1)).min() > 5


def test_a_name_that_holds_other_classes_is_refused_before_training(shell, finished):
    synthetic.write(shell.folder / "others", patients=(5, 5), images=1)
    refused = shell("run", "mine.yaml", "--data", "others", "--patient", "none", "--register-as", "grades")
    assert refused.code == 2
    assert "--register-as" in refused.err
    assert len(shell.runs()[0]) == 1


def test_a_wrong_model_is_named_with_the_nearest(shell, finished):
    refused = shell("predict", "grade", "grades")
    assert (refused.code, refused.err) == (
        2,
        "Error: There is no registered model 'grade'. Did you mean 'grades'?\n",
    )


def test_the_copy_of_the_report_in_mlflow_has_no_image_or_name_of_a_patient(shell, finished):
    local = Path(finished.json["report"]).read_text()
    logged = Path(shell.mlflow.download_artifacts(shell.runs()[0][0].info.run_id, "report.html")).read_text()
    assert "image/jpeg" in local
    assert "image/jpeg" not in logged
    assert "synthetic0" not in logged
    assert f"AUC {finished.json['test']['roc_auc']['value']:.3f}" in logged


def test_an_ensemble_is_made_from_an_earlier_search_without_training(shell, finished):
    result = shell("run", "ensemble", "--from", "mine-1", "--register-as", "together", "--json").json
    assert result["trials"] == finished.json["trials"]
    assert {member["name"].split()[0] for member in result["ensemble"]["members"]} == {"mine-1"}
    assert result["test"]["roc_auc"]["value"] > 0.9
    assert not (shell.folder / "searches/ensemble-1/trials").exists()


def test_a_search_on_other_splits_is_refused_with_the_difference(shell, finished):
    refused = shell("check", "ensemble", "--from", "mine-1", "--set", "folds=2")
    assert refused.code == 2
    assert "its folds is 3, not 2" in refused.err


def test_list_and_show_give_the_searches_and_their_trials(shell, finished):
    assert shell("list", "--json").json["searches"][0]["model"] == "models:/grades/1"
    shown = shell("show", "mine-1").out
    assert shown.splitlines()[0].split()[2] == "complete"
    assert "Registered models:/grades/1" in shown
