"""Calls that may never return."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed, wait
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run on a thread that can be abandoned: an executor's threads would hold up the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="stream-scale-kafka", daemon=True).start()
    return future


def first_success(
    attempts: Sequence[Callable[[], T]], head_start: float, discard: Callable[[T], object]
) -> tuple[int, T]:
    """The index and result of the first attempt to succeed, or else the error of the first one.

    Each starts when the one before has failed or has had its `head_start`.
    """
    started: list[Future[T]] = []
    for attempt in attempts:
        started.append(in_background(attempt))
        wait(started[-1:], head_start)
        if any(future.done() and not future.exception() for future in started):
            break
    winner = next((each for each in as_completed(started) if not each.exception()), started[0])
    for late in started:
        if late is not winner:
            late.add_done_callback(lambda done: done.exception() or discard(done.result()))
    return started.index(winner), winner.result()
