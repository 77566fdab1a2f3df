"""Overlaps work on columns and batches. Arrow releases the GIL, and results keep their order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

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


def in_order(
    work: Callable[[T], R], items: Iterator[T], paths: Sequence[str]
) -> Generator[R, None, None]:
    """As `map`, with the work on the next few items done on other threads.

    An error in reading `items` is raised after the results that come before it.
    """
    threads = thread_count()
    if threads == 1 or total_size(paths) is None:  # A pipe's item must not wait for the next.
        yield from map(work, items)
        return
    coming: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, "stream-scale-work") as pool:
        while True:
            try:
                coming.append(pool.submit(work, next(items)))
            except Exception as error:
                yield from (result.result() for result in coming)
                if isinstance(error, StopIteration):
                    return
                raise
            if len(coming) > threads:
                yield coming.popleft().result()
