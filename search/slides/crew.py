"""The threads that read pixels. All open slides share them, so that even one slide fills the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import suppress


def each[Item, Result](
    crew: Executor | None, function: Callable[[Item], Result], items: Sequence[Item], run: int = 1
) -> list[Result]:
    """The results in order; one thread takes `run` neighbours. No call outlasts this one, even on failure."""

    def some(part: Sequence[Item]) -> list[Result]:
        return [function(item) for item in part]

    if crew is None:
        return some(items)
    futures: list[Future[list[Result]]] = []
    try:
        for start in range(0, len(items), run):
            futures.append(crew.submit(some, items[start : start + run]))
        return [result for future in futures for result in future.result()]
    finally:
        for future in [future for future in futures if not future.cancel()]:
            with suppress(CancelledError):
                future.exception()
