"""MLflow's own UI, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
from mlflow import MlflowClient

from search.errors import InputError, SearchError, without_passwords

HOST = "127.0.0.1"
START_SECONDS = 120


def address_of(base: str, experiment_id: str | None) -> str:
    """The model-training view of an experiment. It is not sorted by score, which would undo the nesting."""
    page = f"experiments/{experiment_id}/runs" if experiment_id else "experiments"
    return f"{base.rstrip('/')}/#/{page}?workflowType=machine_learning"


@contextmanager
def serving(client: MlflowClient, port: int | None) -> Iterator[str]:
    """Yields the address of a server for the client's store; a team's own server is used as it is."""
    if client.tracking_uri.startswith(("http://", "https://")):
        parts = urlsplit(client.tracking_uri)
        yield parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return
    port = _free(port)
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": client.tracking_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    with tempfile.TemporaryFile("w+") as log:
        server = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            deadline = time.time() + START_SECONDS
            while not _listens(port):
                if server.poll() is not None or time.time() > deadline:
                    log.seek(0)
                    said = without_passwords(log.read()).strip()
                    raise SearchError(f"MLflow's server did not start: {said[-300:]}")
                time.sleep(0.2)
            yield f"http://{HOST}:{port}"
        finally:
            for process in [*server.children(recursive=True), server] if server.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            server.wait()


def _free(wanted: int | None) -> int:
    """The port that was asked for; by default MLflow's usual one, or else any."""
    for port in (5000, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"Port {wanted} is not free. Choose another with --port.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
