"""A Ray cluster of several nodes on loopback, in a process of its own."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import search  # noqa: F401  (its settings keep Ray on loopback)


@dataclass
class Nodes:
    address: str
    raylets: list
    token: str

    @property
    def variables(self):
        return {"RAY_AUTH_TOKEN": self.token}

    def workers(self, node):
        return [one for one in psutil.Process(self.raylets[node]).children() if "ray::Worker" in one.name()]

    def remove(self, node):
        _kill(psutil.Process(self.raylets[node]))


@contextmanager
def ray_nodes(*resources):
    token = secrets.token_hex(32)
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        # Unless its home holds this file, Ray asks cloud metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {"HOME": home, "RAY_TMPDIR": home, "RAY_AUTH_TOKEN": token}
        command = [sys.executable, __file__, json.dumps(resources)]
        keeper = psutil.Popen(
            command, cwd=home, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        try:
            yield Nodes(*json.loads(keeper.stdout.readline()), token)
        finally:
            _kill(keeper)
            keeper.communicate()


def _kill(process):
    for one in [*process.children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            one.kill()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    small = {"object_store_memory": 80 * 2**20, "include_dashboard": False}
    nodes = [cluster.add_node(**small, **options) for options in json.loads(sys.argv[1])]
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print(json.dumps([cluster.address, raylets]), flush=True)
    sys.stdin.read()
