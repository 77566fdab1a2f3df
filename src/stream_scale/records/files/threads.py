"""Overlaps work on columns and batches. Arrow releases the GIL, and results keep their order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Generic, TypeVar

from stream_scale.records.files.locations import total_size
from stream_scale.scalers.core.threads import thread_limit

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 4


def thread_count() -> int:
    """The cap bounds the batches in flight."""
    return min(thread_limit(), _MAX_THREADS)


def ahead(items: Generator[T, None, None], paths: Sequence[str]) -> Generator[T, None, None]:
    """Read the next item from `paths` on another thread while the caller uses this one."""
    if total_size(paths) is None:  # A thread that waits on a pipe could not be stopped.
        yield from items
        return
    with closing(items), ThreadPoolExecutor(1, "stream-scale-read") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class Background(Generic[R]):
    """Does tasks on some threads, and hands their results back in order."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, "stream-scale-work")
        self._coming: deque[Future[R]] = deque()

    def add(self, work: Callable[..., R], *arguments: object) -> list[R]:
        """Once every thread has a task, wait for the oldest and return its result."""
        self._coming.append(self._pool.submit(work, *arguments))
        return [self._coming.popleft().result()] if len(self._coming) > self._threads else []

    def finish(self) -> list[R]:
        return [self._coming.popleft().result() for _ in range(len(self._coming))]

    def close(self) -> None:
        """Wait for the tasks that have begun, and drop the others."""
        self._pool.shutdown(cancel_futures=True)


def in_order(
    work: Callable[[T], R], items: Iterator[T], paths: Sequence[str]
) -> Generator[R, None, None]:
    """As `map`, with the work on the next few items done on other threads.

    An error in reading `items` is raised after the results that come before it.
    """
    if thread_count() == 1 or total_size(paths) is None:  # A pipe's item must not wait for more.
        yield from map(work, items)
        return
    with closing(Background[R](thread_count())) as background:
        while True:
            try:
                item = next(items)
            except Exception as error:
                yield from background.finish()
                if isinstance(error, StopIteration):
                    return
                raise
            yield from background.add(work, item)
