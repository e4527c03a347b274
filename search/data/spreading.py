"""Applying one function to many files on every core, in order and in bounded memory."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress

import psutil
from joblib.externals import loky

from search.errors import SearchError
from search.hardware import cores

TIMED = 4
CHUNK = 32
SPARE_CHUNKS = 4
MOST_PROCESSES = 8
SECONDS_WORTH_PROCESSES = 2.0
"""Work for one core that repays starting them."""
BYTES_OF_A_LARGE_RESULT = 65_536
"""It is dear to send between processes, and is mostly made by code that releases the interpreter lock."""
_ONE_THREAD = dict.fromkeys(("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


def spread[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`. The function, the items and the results must pickle.

    The first few items are timed. Many small ones hold the interpreter lock most of the time, and go to
    processes; anything else goes to threads.
    """
    durations, sizes = [], []
    for item in items[:TIMED]:
        started = time.perf_counter()
        result = function(item)
        durations.append(time.perf_counter() - started)
        sizes.append(len(pickle.dumps(result)))
        yield result
    if len(items) <= TIMED:
        return
    # The quickest paid for no import or table.
    pool, workers = _pool(min(durations) * (len(items) - TIMED), max(sizes))
    _keep_freed_memory()
    pending: deque[Future[list[Result]]] = deque()
    try:
        for start in range(TIMED, len(items), CHUNK):
            pending.append(pool.submit(_each, function, items[start : start + CHUNK]))
            # A slow consumer must not let results pile up.
            if len(pending) > workers + SPARE_CHUNKS:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenExecutor:
        raise SearchError("A process that read the images died: out of memory, or a damaged file.") from None
    finally:
        pool.shutdown()


def _each[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _keep_freed_memory() -> None:
    """Or glibc hands each image's scratch arrays back to the system, which doubles the time of decoding.

    It keeps twice the largest block that it has seen freed.
    """
    bytes(2**24)


def _pool(seconds: float, result_bytes: int) -> tuple[Executor, int]:
    worthwhile = seconds >= SECONDS_WORTH_PROCESSES and result_bytes < BYTES_OF_A_LARGE_RESULT
    # A daemon may not have children, and some containers lack the semaphores that processes need.
    if worthwhile and cores() > 1 and not multiprocessing.current_process().daemon:
        with suppress(OSError, NotImplementedError):
            workers = min(cores(), MOST_PROCESSES)
            # loky neither forks this process nor runs its main script again.
            pool = loky.ProcessPoolExecutor(
                workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            return pool, workers
    return ThreadPoolExecutor(cores()), cores()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def follow() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
