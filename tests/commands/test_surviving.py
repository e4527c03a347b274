"""Searches that are stopped, killed, moved and extended, through the real command."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

import killing
from killing import RUN
from patches import save, texture
from shell import Shell, free_port, once

pytestmark = pytest.mark.full


def test_a_search_ends_the_same_whether_its_driver_or_its_worker_is_killed(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(killing.killed, tmp_path / str(seed), seed) for seed in (0, 1, 2)]
        expected = pool.submit(killing.undisturbed, tmp_path / "undisturbed").result()
    assert [run.result()[1] for run in runs] == [expected] * 3


def test_stopping_resuming_elsewhere_and_extending(tmp_path):
    shell, sent = killing.prepared(tmp_path / "here"), []

    def stop_with(number):
        return lambda process: (sent.append(time.time()), process.send_signal(number))

    stopped = shell(*RUN, meanwhile=once(shell.has("it/trials/0001/fold-0.npz"), stop_with(signal.SIGTERM)))
    assert time.time() - sent[0] < 10
    assert (stopped.code, stopped.survivors) == (130, [])
    assert stopped.err.endswith("Stopped.\nEvery finished fold is kept. Go on with: search resume it\n")
    [parent], children = shell.runs()
    assert parent.info.status == "KILLED"
    assert children
    assert "RUNNING" not in [run.info.status for run in children]
    assert shell("list", "--json").json["searches"][0]["state"] == "stopped"

    moved = Shell(shell.folder.rename(tmp_path / "there"))
    lost = moved("resume", "it")
    assert (lost.code, "--data" in lost.err) == (2, True)
    patches = moved.folder / "patches"
    shutil.copytree(patches, changed := moved.folder / "changed")
    save(changed / "benign/p0_0.png", texture(99))
    (changed / "benign/p1_1.png").unlink()
    refused = moved("resume", "it", "--data", changed)
    assert refused.code == 2
    assert "1 file with other pixels: benign/p0_0.png" in refused.err
    assert "1 file missing or left out: benign/p1_1.png" in refused.err

    first = moved("resume", "it", "--data", patches, "--json").json
    assert sum(first["trials"].values()) == 8
    killing.outcome(moved, first)
    assert moved("resume", "it", "--json").json == first

    again = Shell(moved.folder.rename(tmp_path / "and there"))
    assert len(again("predict", "patches", "patches/tumour", "--json").json["predictions"]) == 40
    interrupt = once(again.has("it/trials/0008/fold-0.npy"), stop_with(signal.SIGINT))
    assert again("resume", "it", "--data", "patches", "--trials", 6, meanwhile=interrupt).code == 130
    extended = again("resume", "it", "--json").json
    assert sum(extended["trials"].values()) == len(again.runs()[1]) == 14
    assert extended["model"]["version"] == 1 + (extended["best"]["name"] != first["best"]["name"])
    assert [path.name for path in tmp_path.iterdir()] == ["and there"]


def test_two_searches_at_once_in_a_new_workspace(tmp_path):
    shell = killing.prepared(tmp_path)
    unnamed = [word for word in RUN if word not in ("--name", "it")]
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(shell, *unnamed, "--trials", 2, "--set", f"refit={refit}") for refit in (True, False)
        ]
    results = [run.result().json for run in runs]
    assert {result["name"] for result in results} == {"space-1", "space-2"}
    assert {result["model"]["version"] for result in results} == {1, 2}
    assert shell.mlflow.get_registered_model("patches").aliases == {"challenger": 2}
    models = shell.folder.glob("mlruns/*/models/*/artifacts")
    assert sorted(len(list(model.rglob("fold-*.keras"))) for model in models) == [1, 3]


def test_an_mlflow_server_that_goes_away_loses_nothing(tmp_path):
    port = free_port()
    shell = replace(killing.prepared(tmp_path), variables={"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"})

    def server():
        return shell.server(
            "mlflow", "server", "--workers", 1, port=port, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
        )

    with ExitStack() as serving:
        team = replace(shell, tracking_uri=serving.enter_context(server()))
        alone = team(*RUN, meanwhile=once(team.has("it/trials/0001"), lambda _: serving.close()))
    assert alone.code == 1
    assert "MLflow cannot be used" in alone.err
    assert alone.err.endswith("search resume it\n")
    assert "trial 7" in alone.err
    with server():
        resumed = team("resume", "it", "--json")
        assert "trial 7" not in resumed.err
        killing.outcome(team, resumed.json)
