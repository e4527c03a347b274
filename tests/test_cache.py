import os

import pytest

from search import api
from search.cache import Cache
from search.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "searches")
    for age, name in enumerate(["pixels/new.npy", "tiles/slide/1.png", "pixels/old.npy", "pixels/.torn.npy"]):
        (path := workspace.cache / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(1000))
        os.utime(workspace.cache.joinpath(*name.split("/")[:2]), (1000 - age, 1000 - age))
    return workspace


def held(workspace):
    return sorted(path.name for part in ("pixels", "tiles") for path in (workspace.cache / part).glob("*"))


def test_the_least_recently_used_goes_first(workspace):
    use = api.cache(limit_gb=2.5e-6, workspace=workspace.path)
    assert held(workspace) == ["new.npy", "slide"]
    assert use.gigabytes["pixels"] == use.gigabytes["tiles"] == 1e-6


def test_nothing_is_removed_until_the_last_user_has_left(workspace):
    with Cache(workspace).using():
        with Cache(Workspace(workspace.path)).using():
            api.cache(limit_gb=0, workspace=workspace.path)
        with pytest.raises(api.InputError, match="Another command"):
            api.cache(clear=True, workspace=workspace.path)
        assert len(held(workspace)) == 4
    assert held(workspace) == []


def test_clearing_keeps_searches_and_the_key(workspace):
    key = workspace.key_id
    folder = workspace.create("it", "", lambda draft: draft.report.write_text("kept"))
    assert not any(api.cache(clear=True, workspace=workspace.path).gigabytes.values())
    assert (folder.report.read_text(), Workspace(workspace.path).key_id) == ("kept", key)
