"""Calls that may never return."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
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
    while True:
        is_last = len(started) >= len(attempts) - 1
        started += map(in_background, attempts[len(started) :][:1])
        running = [future for future in started if not future.done()]
        if not any(future.done() and not future.exception() for future in started):
            wait(running, None if is_last else head_start, FIRST_COMPLETED)
        ended = [future for future in started if future.done()]
        winner = next((future for future in ended if not future.exception()), None)
        if winner or len(ended) == len(attempts):
            break
    for late in started:
        if late is not winner:
            late.add_done_callback(lambda done: done.exception() or discard(done.result()))
    winner = winner or started[0]
    return started.index(winner), winner.result()
