"""Searches on a cluster of the user's, on logical GPUs, and with PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import create_engine, text

import killing
from killing import RUN
from ray_nodes import ray_nodes
from shell import free_port, once

pytestmark = pytest.mark.full
PASSWORD = "n0t-in-any-log"


def test_a_search_on_two_nodes_outlives_one_of_them(tmp_path):
    with ray_nodes({"num_cpus": 1}, {"num_cpus": 1}) as nodes:
        shell = replace(
            killing.prepared(tmp_path), variables=nodes.variables | {"RAY_ADDRESS": nodes.address}
        )
        begun = shell.has("it/trials/0001/fold-0.npz")
        removal = once(lambda: begun() and nodes.workers(1), lambda _: nodes.remove(1))
        finished = shell(*RUN, "--set", "workers=null", "--set", "epochs=12", meanwhile=removal)
    result = finished.json
    assert "died" in finished.err
    assert (result["plan"]["workers"], result["trials"]["failed"]) == (2, 0)
    assert sum(result["trials"].values()) == 8
    assert all(address.is_loopback for address in finished.addresses)
    killing.outcome(shell, result)


def test_a_gpu_that_the_back_end_cannot_use_is_an_error(tmp_path):
    with ray_nodes({"num_cpus": 2, "num_gpus": 1}) as nodes:
        shell = replace(killing.prepared(tmp_path), variables=nodes.variables)
        finished = shell(*RUN, "--address", nodes.address)
        stranger = replace(shell, variables={"RAY_AUTH_TOKEN": "0" * 64})
        refused = stranger("check", "space.yaml", "--address", nodes.address)
    assert finished.code == 1
    assert "on 1 GPU" in finished.err
    assert "There is a GPU, but Keras's back end cannot use it" in finished.err
    assert not shell.has("it/trials")()
    assert (refused.code, "cannot be joined" in refused.err) == (2, True)


@contextmanager
def postgres():
    """Yields the URL of a new server, which asks for a password."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "team", "--pwfile", "password", "-A", "scram-sha-256", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql://team:{PASSWORD}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def test_the_study_and_mlflow_in_postgresql_show_their_password_nowhere(tmp_path):
    with postgres() as server:
        with create_engine(f"{server}/postgres", isolation_level="AUTOCOMMIT").connect() as admin:
            for name in ("studies", "mlflow"):
                admin.execute(text(f"CREATE DATABASE {name}"))
        variables = {"ONCOSEARCH_STUDY_URL": f"{server}/studies"}
        shell = replace(killing.prepared(tmp_path), tracking_uri=f"{server}/mlflow", variables=variables)
        runs = [
            shell(*RUN, meanwhile=once(shell.has("it/trials/0001"), lambda driver: driver.kill())),
            shell("resume", "it", "--json"),
            replace(shell, variables={})("show", "it"),
            replace(shell, variables={"ONCOSEARCH_STUDY_URL": f"{server}/absent"})(*RUN, "--name", "other"),
            replace(shell, tracking_uri=f"{server}/absent")("list"),
        ]
        assert [run.code for run in runs] == [-9, 0, 1, 2, 2]
        killing.outcome(shell, runs[1].json)
        dumps = [subprocess.check_output(["pg_dump", f"{server}/{name}"]) for name in ("studies", "mlflow")]
    assert b"learning_rate" in dumps[0]
    assert not shell.has("it/study.db")()
    assert not any("Traceback" in run.err for run in runs)
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    printed = [(run.out + run.err).encode() for run in runs]
    assert not any(PASSWORD.encode() in content for content in dumps + written + printed)
