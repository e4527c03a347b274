"""Where trials are placed, and how their failures are told apart."""

import errno
import os
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from plans import PLAN
from search import hardware
from search.errors import SearchError
from search.space.schema import Space
from search.training import failures
from search.training.records import Failed, Halted
from search.trials import database, survey, tuning, worker
from search.trials.conductor import Conductor
from search.trials.course import Course
from search.trials.machines import Machine
from search.trials.nodes import inspect_node
from search.trials.study import Study
from search.workspace import SearchFolder


@pytest.mark.full
def test_four_trials_share_two_logical_gpus_at_the_same_time(tmp_path, monkeypatch):
    class Witness(tuning.tune.Trainable):
        def step(self):
            (tmp_path / f"{os.getpid()}.here").touch()
            deadline = time.time() + 90
            while len(list(tmp_path.glob("*.here"))) < 4 and time.time() < deadline:
                time.sleep(0.1)
            together = len(list(tmp_path.glob("*.here")))
            return {"report": Failed(f"GPU {os.environ['CUDA_VISIBLE_DEVICES']}, one of {together}")}

    monkeypatch.setattr(tuning, "Worker", Witness)
    folder, plan = SearchFolder(tmp_path), PLAN.model_copy(update={"workers": 4, "gpus": 2, "trials": 4})
    study = Study(
        f"sqlite:///{folder.study}", "it", Space(model="rccgnet", params={"width": [8, 9, 10, 11]}), 0
    )
    tuning.run_trials(Conductor(study, plan, Course.open(folder, plan, 0), folder, []), None, plan, None)
    assert sorted(one.reason for one in study.outcomes()) == ["GPU 0, one of 4"] * 2 + ["GPU 1, one of 4"] * 2


def test_a_gpu_is_found_without_settings_and_must_be_usable(monkeypatch):
    driver = {
        "nvmlInit": None,
        "nvmlDeviceGetCount": 2,
        "nvmlDeviceGetHandleByIndex": 0,
        "nvmlDeviceGetCudaComputeCapability": (8, 6),
        "nvmlDeviceGetMemoryInfo": SimpleNamespace(total=24e9),
    }
    for name, answer in driver.items():
        monkeypatch.setattr(hardware.pynvml, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr("search_models.kernels.gpu_count", lambda: 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (Machine.this().gpus, Machine.this().bfloat16) == (2, True)
    with pytest.raises(SearchError, match="'gpu' extra"):
        survey.machine(Space(), None, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert survey.machine(Space(), None, None).gpus == 0

    monkeypatch.setattr(hardware.pynvml, "nvmlDeviceGetHandleByIndex", lambda number: number)
    monkeypatch.setattr(hardware.pynvml, "nvmlDeviceGetCudaComputeCapability", lambda card: (7 + card, 0))
    for visible, seen in {"0,1": (2, False), "1": (1, True)}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert (Machine.this().gpus, Machine.this().bfloat16) == seen


def test_a_worker_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setattr(worker, "load_keras", lambda: __import__("absent_back_end"))
    monkeypatch.setattr(worker, "collect_rarely", lambda: None)
    broken = object.__new__(worker.Worker)
    broken.setup({"environment": {}, "folder": "."})
    assert broken.step()["report"] == Halted(
        "A worker cannot start (ModuleNotFoundError: No module named 'absent_back_end')."
    )


def test_a_node_says_what_it_lacks(tmp_path):
    release = version("oncosearch")
    assert isinstance(inspect_node(tmp_path, [], release), Machine)
    assert "cannot see or write to the workspace" in inspect_node(tmp_path / "elsewhere", [], release)
    assert "mine.py" in inspect_node(tmp_path, [tmp_path / "mine.py"], release)
    assert "not 9.9" in inspect_node(tmp_path, [], "9.9")


def test_running_out_of_memory_is_one_cause_and_a_full_disk_is_not_the_trials_fault():
    import tensorflow as tf

    failure = partial(failures.failure, workspace=Path("/searches"))

    with pytest.raises(tf.errors.ResourceExhaustedError) as raised:
        tf.zeros([2**45])
    assert failure(raised.value) == failure(MemoryError("Unable to allocate 9 TiB"))
    assert isinstance(failure(MemoryError()), Failed)
    assert isinstance(failure(OSError(errno.ENOSPC, "No space left on device")), Halted)
    assert isinstance(failure(FileNotFoundError(2, "No such file", "/searches/it/cohort.npz")), Halted)
    assert isinstance(failure(FileNotFoundError(2, "No such file", "/weights")), Failed)
    assert "secret" not in failure(ValueError("postgresql://me:secret@host/db?password=secret")).reason


@pytest.mark.parametrize("url", ["postgresql://me:secret/db", "postgresql://me:my@secret@host/db", "secret"])
def test_a_malformed_study_url_is_not_quoted(url, monkeypatch):
    monkeypatch.setenv(database.VARIABLE, url)
    with pytest.raises(SearchError, match="must look like") as raised:
        database.chosen()
    assert "secret" not in str(raised.value)


def test_a_worker_is_worn_once_it_has_grown_past_its_size_at_the_tenth_trial(monkeypatch):
    sizes = [500, *[1000] * 10, 1100, 1130]
    readings = (SimpleNamespace(rss=size, shared=400) for size in sizes)
    monkeypatch.setattr(worker.psutil.Process, "memory_info", lambda _: next(readings))
    wear = worker.Wear()
    assert [wear.is_worn() for _ in sizes] == [False] * 12 + [True]
