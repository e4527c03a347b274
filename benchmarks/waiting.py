"""How long a user waits for the things that have no peer, with a small RCCGNet on `idc_breast`."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median

import psutil

from benchmarks.measuring import SEARCH, Bench, Timing, timed
from search import api
from search.trials.stored import StoredSearch
from search.workspace import Workspace

MODEL = "idc_breast"
SPACE = """
model: rccgnet
trials: 1
params: {image_size: 32, blocks: 1, epochs: 1}
"""
SERVER_SECONDS = 120


def measure(bench: Bench) -> Iterator[Timing]:
    data = bench.data / "idc_breast"
    image = min(data.glob("*/*.png"))
    with tempfile.TemporaryDirectory(dir=bench.scratch) as scratch:
        folder = Path(scratch)
        (folder / "space.yaml").write_text(SPACE)
        (cold, first_end), (warm, second_end) = (_search(data, folder, seed) for seed in range(2))
        yield Timing(
            "From `search run` to its first trained fold", cold, note=f"{warm:.1f} s with cached pixels"
        )
        yield Timing("From the last trial to the end of `search run`", mean([first_end, second_end]))

        def command(*words: object) -> float:
            return timed(SEARCH, *words, folder=folder)[0]

        yield Timing("`search list`", median(command("list") for _ in range(3)))
        yield Timing("`search predict`, one file", median(command("predict", MODEL, image) for _ in range(3)))
        with contextlib.chdir(folder):
            yield Timing("`api.predict`, one file, warm", _warm(lambda: api.predict(MODEL, [image]), 10))
        yield from _served(image, folder)
        command("promote", MODEL, "--version", 1, "--force")
        seconds, said = timed(SEARCH, "promote", MODEL, "--force", folder=folder)
        assert "neither trained on" in said, f"The two versions were not compared:\n{said}"
        yield Timing("`search promote` against a champion", seconds)


def _search(data: Path, folder: Path, seed: int) -> tuple[float, float]:
    """The seconds until its first fold is stored, and those after its trial."""
    name, launched = f"seed-{seed}", time.time()
    options = ("--data", data, "--patient", r"^(\d+)_idx5", "--seed", seed, "--name", name)
    timed(SEARCH, "run", "space.yaml", *options, folder=folder)
    ended = time.time()
    stored = Workspace(folder / "searches").find(name)
    [trial] = StoredSearch(stored).trials()
    return stored.predictions(0, 0).stat().st_mtime - launched, ended - trial.outcome.ended


def _warm(work: Callable[[], object], repeats: int) -> float:
    work()
    return median(timeit.repeat(work, number=1, repeat=repeats))


def _served(image: Path, folder: Path) -> Iterator[Timing]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    body = json.dumps({"dataframe_records": [{"image": base64.b64encode(image.read_bytes()).decode()}]})

    def ask() -> None:
        with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()

    programs, launched = Path(sys.executable).parent, time.perf_counter()
    options = ("-m", f"models:/{MODEL}/1", "--port", str(port), "--env-manager", "local")
    server = psutil.Popen(
        [programs / "mlflow", "models", "serve", *options],
        cwd=folder,
        env={**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while True:
            with contextlib.suppress(ConnectionError):
                ask()
                break
            if server.poll() is not None or time.perf_counter() - launched > SERVER_SECONDS:
                raise RuntimeError("`mlflow models serve` did not start.")
            time.sleep(0.1)
        note = f"the first answer came {time.perf_counter() - launched:.1f} s after the server was started"
        yield Timing("One served image, warm", _warm(ask, 100), note=note)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [server, *server.children(recursive=True)]
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.terminate()
            psutil.wait_procs(processes, timeout=10)
