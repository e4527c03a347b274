"""Where trials are placed, and how their failures are told apart."""

import errno
import os
import time
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from plans import PLAN
from search import hardware
from search.errors import SearchError
from search.space.schema import Space
from search.training.records import Failed, Halted
from search.trials import survey, tuning
from search.trials.conductor import Conductor
from search.trials.course import Course
from search.trials.machines import Machine
from search.trials.nodes import inspect_node
from search.trials.study import Study
from search.trials.worker import failure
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


def test_a_node_says_what_it_lacks(tmp_path):
    release = version("oncosearch")
    assert isinstance(inspect_node(tmp_path, [], release), Machine)
    assert "cannot see or write to the workspace" in inspect_node(tmp_path / "elsewhere", [], release)
    assert "mine.py" in inspect_node(tmp_path, [tmp_path / "mine.py"], release)
    assert "not 9.9" in inspect_node(tmp_path, [], "9.9")


def test_running_out_of_memory_is_one_cause_and_a_full_disk_is_not_the_trials_fault():
    import tensorflow as tf

    with pytest.raises(tf.errors.ResourceExhaustedError) as raised:
        tf.zeros([2**45])
    assert failure(raised.value) == failure(MemoryError("Unable to allocate 9 TiB"))
    assert isinstance(failure(MemoryError()), Failed)
    assert isinstance(failure(OSError(errno.ENOSPC, "No space left on device")), Halted)
    assert "secret" not in failure(ValueError("postgresql://me:secret@host/db?password=secret")).reason
