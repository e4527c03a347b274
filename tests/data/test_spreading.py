import os
import subprocess
import sys
from itertools import islice

import psutil
import pytest

from patches import reading, write_patients
from search.data import pixels, spreading
from search.data.finding import find
from search.errors import SearchError

UNGUARDED = """
import os, sys, time
from search.data import spreading
spreading.SECONDS_WORTH_PROCESSES, spreading.cores = 0, lambda: 2
print("started")
results = spreading.spread(lambda _: os.getpid(), range(10_000))
print(*{next(results) for _ in range(200)} - {os.getpid()}, flush=True)
time.sleep(60)
"""


@pytest.fixture
def in_processes(monkeypatch):
    monkeypatch.setattr(spreading, "SECONDS_WORTH_PROCESSES", 0)
    monkeypatch.setattr(spreading, "cores", lambda: 2)


def test_processes_decode_what_one_thread_does(tmp_path, in_processes):
    root = write_patients(tmp_path / "data", {"a": 20})
    (root / "a/p9_9.png").write_text("damaged")
    samples = find([root], reading(tmp_path)).samples

    def plain(results):
        return [one if isinstance(one, str) else (one[0].tobytes(), *one[1:]) for one in results]

    alone = (next(pixels.decoded([sample], 40, "auto")) for sample in samples)
    assert plain(pixels.decoded(samples, 40, "auto")) == plain(alone)


def test_results_do_not_pile_up():
    done = []
    results = spreading.spread(done.append, range(100_000))
    list(islice(results, 10))
    results.close()
    assert len(done) < (spreading.cores() + spreading.SPARE_CHUNKS + 2) * spreading.CHUNK


def test_a_process_that_dies_is_reported(in_processes):
    with pytest.raises(SearchError, match="died"):
        list(spreading.spread(lambda item: os._exit(1) if item == 50 else item, range(100)))


def test_a_script_needs_no_main_guard_and_its_workers_end_with_it(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert parent.stdout.readline() == "started\n"
            workers = [psutil.Process(int(word)) for word in parent.stdout.readline().split()]
        finally:
            parent.kill()
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 5)[1])
