"""Several members of one consumer group, as processes on this machine."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from stream_scale.errors import Error
from stream_scale.kafka.signals import stop_on_signals

log = logging.getLogger(__name__)

T = TypeVar("T")
_GRACE_SECONDS = 30  # Longer than a commit may take.


def run_processes(jobs: Sequence[Callable[[threading.Event], T]]) -> list[T]:
    """Run each job in a process of its own, giving it an event that tells it to stop.

    SIGTERM or Ctrl-C stops them all. So does one's failure, which is then raised, and so does the
    death of this process. Jobs are pickled through a pipe, so no command line shows their secrets.
    """
    context = multiprocessing.get_context("spawn")
    level = logging.getLogger("stream_scale").getEffectiveLevel()
    running: dict[Any, BaseProcess] = {}
    with stop_on_signals() as stop:
        try:
            for number, job in enumerate(jobs, 1):
                ours, theirs = context.Pipe(duplex=False)
                process = context.Process(
                    target=_work, args=(job, theirs, level), name=f"worker {number}"
                )
                _start_deaf(process)
                theirs.close()
                running[ours] = process
            return _supervise(running, stop)
        finally:
            for leftover in running.values():
                leftover.kill()
                leftover.join()


def _start_deaf(process: BaseProcess) -> None:
    """A terminal sends Ctrl-C to all processes. Children inherit this mask, and hear it from us."""
    resource_tracker.ensure_running()  # Starting it would clear the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _supervise(running: dict[Any, BaseProcess], stop: threading.Event) -> list[Any]:
    results: list[Any] = []
    failures: list[str] = []
    deadline = None
    while running:
        if deadline is None and (failures or stop.is_set()):
            deadline = time.monotonic() + _GRACE_SECONDS
            for process in running.values():
                process.terminate()
        if deadline is not None and time.monotonic() > deadline:
            names = ", ".join(process.name for process in running.values())
            failures.append(f"{names} did not stop in {_GRACE_SECONDS} s, and had to be killed")
            break
        for pipe in wait(list(running), 0.1):
            process = running[pipe]
            match _receive(pipe):
                case "log", (name, level, text):
                    logging.getLogger(name).log(level, "%s: %s", process.name, text)
                case "result", result:
                    results.append(result)
                case "error", cause:
                    failures.append(f"{process.name}: {cause}")
                case _:
                    running.pop(pipe).join()
                    code = process.exitcode or 0
                    # One that was still starting up had no handler for our signal yet.
                    if code and not (deadline and code == -signal.SIGTERM):
                        how = f"signal {-code}" if code < 0 else f"status {code}"
                        failures.append(f"{process.name} (process {process.pid}) died with {how}")
    for later in failures[1:]:
        log.debug("%s", later)
    if failures:
        raise Error(failures[0])
    return results


def _receive(pipe: Any) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        pipe.close()
        return None


def _work(job: Callable[[threading.Event], object], pipe: Connection, level: int) -> None:
    stop, reporter = threading.Event(), _Reporter(pipe)
    # A supervisor may signal us as well as the parent, so a second SIGTERM changes nothing.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    logging.getLogger().addHandler(reporter)
    logging.getLogger("stream_scale").setLevel(level)
    threading.Thread(target=_outlive_no_parent, args=[stop], daemon=True).start()
    try:
        reporter.send("result", job(stop))
    except (Error, OSError) as error:
        reporter.send("error", str(error))
    except Exception:
        reporter.send("error", traceback.format_exc())


def _outlive_no_parent(stop: threading.Event) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    stop.set()
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


class _Reporter(logging.Handler):
    """A child's line to its parent, which does the logging."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe
        self._sending = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.name, record.levelno, self.format(record)))

    def send(self, kind: str, content: object) -> None:
        with self._sending, suppress(BrokenPipeError):
            self._pipe.send((kind, content))
