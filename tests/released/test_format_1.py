"""A working folder that release 0.1.0 left: a finished search, and one killed in its second trial.

It holds synthetic patches, and the answers that its model gave for them then.
"""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from search import api
from search.tracking import store
from shell import Shell


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path


def test_it_opens_and_predicts_the_same(folder):
    assert {row.name: row.state for row in api.listing().searches} == {
        "done": "finished",
        "killed": "stopped",
    }
    shown = api.show("done")
    assert [trial.state for trial in shown.trials] == ["complete"] * 2
    assert Path(shown.result.report).exists()
    assert [trial.state for trial in api.show("killed").trials] == ["complete", "interrupted"]
    answers = api.predict("patches", ["patches/tumour"]).table
    pd.testing.assert_frame_equal(answers, pd.read_csv("answers.csv"), atol=1e-4, check_dtype=False)


def test_a_search_can_be_renamed_but_one_without_its_study_is_refused(folder):
    renamed = (folder / "searches/done").rename(folder / "searches/renamed")
    assert len(api.show("renamed").trials) == 2
    (renamed / "study.db").unlink()
    with pytest.raises(api.SearchError, match="study of 'renamed' is missing"):
        api.show("renamed")


def test_a_finished_search_learns_where_its_data_has_moved(folder):
    moved = (folder / "patches").rename(folder / "moved")
    assert api.resume("done", api.DataOptions(moved)) == api.show("done").result
    paths = pd.read_csv("searches/done/samples.csv")["path"]
    assert all(Path(path).is_relative_to(moved) for path in paths)


def test_a_search_that_lacks_a_complete_trials_files_does_not_go_on(folder):
    shutil.rmtree(folder / "searches/killed/trials/0000")
    with pytest.raises(api.SearchError, match="lacks the files of its trial 0"):
        api.resume("killed", api.DataOptions("patches"))


def test_a_search_does_not_go_on_under_a_name_that_other_classes_have_taken(folder):
    store.connect().set_registered_model_tag("patches", "classes", '["cat", "dog"]')
    with pytest.raises(api.InputError, match="registered with other classes"):
        api.resume("killed", api.DataOptions("patches"))


def test_a_search_is_recorded_in_another_store_only_when_asked(folder, monkeypatch):
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    where = {"data": api.DataOptions(folder / "patches"), "workspace": folder / "searches"}
    with pytest.raises(api.InputError, match=r"another MLflow store.*--register-as patches"):
        api.resume("killed", **where)
    assert api.resume("done", register_as="other", **where).model.uri == "models:/other/1"


@pytest.mark.full
def test_its_killed_search_can_be_resumed(folder):
    result = Shell(folder)("resume", "killed", "--data", "patches", "--json").json
    assert (result["trials"]["complete"], result["model"]["version"]) == (2, 2)
    parents, children = Shell(folder).runs()
    assert [run.info.status for run in parents + children] == ["FINISHED"] * 6
