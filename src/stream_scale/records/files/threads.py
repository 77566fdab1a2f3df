"""Overlaps reading, scaling and writing. Arrow releases the GIL, and results keep their order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Generic, TypeVar

from stream_scale.records.files.locations import total_size
from stream_scale.scalers.core.tasks import Task, drop_all, thread_limit

T = TypeVar("T")
R = TypeVar("R")

_MOST_IN_FLIGHT = 4  # Batches, which bound the memory.


class Background(Generic[R]):
    """Hands back the results of tasks in order. If they go `in_turn`, no two run at once."""

    def __init__(self, *, in_turn: bool = False) -> None:
        self._threads, self._in_turn = thread_limit(), in_turn
        self._most = 1 if in_turn else min(2 * self._threads - 1, _MOST_IN_FLIGHT)
        self._coming: deque[Task[R]] = deque()

    def add(self, work: Callable[..., R], *arguments: object) -> list[R]:
        """If enough tasks are under way, first wait for the oldest, and return its result."""
        done = self.finish(leaving=self._most - 1)
        task = Task(partial(work, *arguments), self._threads, is_brief=not self._in_turn)
        self._coming.append(task)
        return done

    def finish(self, leaving: int = 0) -> list[R]:
        done = []
        while len(self._coming) > leaving:
            done.append(self._coming[0].result())
            self._coming.popleft()
        return done

    def close(self) -> None:
        """Wait for the tasks that have begun, and drop the others."""
        drop_all(self._coming)


def ahead(items: Generator[T, None, None], paths: Sequence[str]) -> Generator[T, None, None]:
    """Read the next item from `paths` while the caller uses this one."""
    if total_size(paths) is None:  # A thread that waits on a pipe could not be stopped.
        yield from items
        return
    with closing(items), closing(Background[T | None](in_turn=True)) as background:
        background.add(next, items, None)
        while (item := background.add(next, items, None)[0]) is not None:
            yield item


def in_order(
    work: Callable[[T], R], items: Iterator[T], paths: Sequence[str]
) -> Generator[R, None, None]:
    """As `map`, with the work on the next few items done on other threads.

    An error in reading `items` is raised after the results that come before it.
    """
    if total_size(paths) is None:  # A pipe's item must not wait for more.
        yield from map(work, items)
        return
    with closing(Background[R]()) as background:
        while True:
            try:
                item = next(items)
            except Exception as error:
                yield from background.finish()
                if isinstance(error, StopIteration):
                    return
                raise
            yield from background.add(work, item)
