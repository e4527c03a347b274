"""Driving the installed command as a user does, while watching every process that it starts."""

import ipaddress
import json
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import mlflow
import psutil
import requests

PROGRAM = Path(sys.executable).with_name("search")
ELSEWHERE = ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "ONCOSEARCH_STUDY_URL")


@dataclass
class Finished:
    code: int
    out: str
    err: str
    seconds: float
    addresses: set
    survivors: list

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@dataclass
class Shell:
    folder: Path
    program: Path = PROGRAM
    tracking_uri: str | None = None
    variables: dict = field(default_factory=dict)

    @property
    def environment(self):
        inherited = {
            name: value for name, value in os.environ.items() if name not in ELSEWHERE
        } | self.variables
        inherited["PATH"] = f"{PROGRAM.parent}{os.pathsep}{inherited['PATH']}"
        return inherited | ({"MLFLOW_TRACKING_URI": self.tracking_uri} if self.tracking_uri else {})

    @contextmanager
    def server(self, *command, port=None, **variables):
        """Runs a command that takes `--port`, and yields its address once it answers."""
        port = port or free_port()
        with tempfile.TemporaryFile("w+") as log:
            environment = self.environment | {name: str(value) for name, value in variables.items()}
            process = psutil.Popen(
                [*map(str, command), "--port", str(port)],
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
            )
            try:
                deadline = time.time() + 180
                while not _answers(f"http://127.0.0.1:{port}"):
                    log.seek(0)
                    assert process.poll() is None and time.time() < deadline, log.read()
                    time.sleep(0.5)
                yield f"http://127.0.0.1:{port}"
            finally:
                for one in [*process.children(recursive=True), process] if process.poll() is None else ():
                    with suppress(psutil.NoSuchProcess):
                        one.kill()

    def __call__(self, *arguments, meanwhile=lambda process: None):
        seen, addresses, started = set(), set(), time.time()
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            command = [self.program, *map(str, arguments)]
            process = psutil.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdout=out,
                stderr=err,
                preexec_fn=_heed_ctrl_c,
            )
            while process.poll() is None:
                if time.time() - started > 400:
                    process.terminate()
                with suppress(psutil.Error):
                    for one in [process, *process.children(recursive=True)]:
                        seen.add(one)
                        addresses |= {end.ip for link in one.net_connections() for end in link[3:5] if end}
                meanwhile(process)
                time.sleep(0.5)
            seconds = time.time() - started
            if process.returncode < 0:  # Ray's idle agents take a minute to notice that a driver was killed
                seen = {one for one in seen if not _is_agent(one)}
            alive = psutil.wait_procs(seen - {process}, timeout=3 if process.returncode >= 0 else 20)[1]
            survivors = [one for one in alive if one.status() != psutil.STATUS_ZOMBIE]
            out.seek(0), err.seek(0)
            return Finished(
                process.returncode, out.read(), err.read(), seconds, set(map(_plain, addresses)), survivors
            )

    @property
    def mlflow(self):
        uri = self.tracking_uri or f"sqlite:///{self.folder / 'mlflow.db'}"
        return mlflow.MlflowClient(uri, uri)

    def has(self, pattern):
        """For `once`: whether the workspace holds such a file."""
        return lambda: any(self.folder.glob(f"searches/{pattern}"))

    def runs(self):
        """The parent runs and the trials' runs, each oldest first."""
        experiments = [experiment.experiment_id for experiment in self.mlflow.search_experiments()]
        runs = self.mlflow.search_runs(experiments, order_by=["start_time"])
        children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
        return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], children


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def once(ready, act):
    """For `meanwhile`: acts on the process when `ready()` first holds. `done` says whether it did."""

    def meanwhile(process):
        if not meanwhile.done and ready():
            meanwhile.done = True
            act(process)

    meanwhile.done = False
    return meanwhile


def _is_agent(process):
    with suppress(psutil.Error):
        return "agent" in " ".join(process.cmdline()[:3]).lower()
    return False


def _heed_ctrl_c():
    """A shell has its background jobs ignore it, and they pass that on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _answers(address):
    with suppress(requests.RequestException):
        return requests.get(f"{address}/health", timeout=5).ok
    return False


def _plain(text):
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
