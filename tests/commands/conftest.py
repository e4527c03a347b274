import pytest

from shell import Shell


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="module")
def shared_shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("work"))
