import os
import subprocess
import sys
import threading
from collections import deque
from functools import partial

import pytest

from stream_scale.scalers.core.tasks import Task, drop_all
from stream_scale.scalers.core.threads import run_all

PATIENCE = 30


class Held:
    """A task that a helper has begun, and that ends once it is let go."""

    def __init__(self):
        self.began, self.let_go, self.has_ended = threading.Event(), threading.Event(), False
        self.task = Task(self.work, threads=2)
        assert self.began.wait(PATIENCE)

    def work(self):
        self.began.set()
        assert self.let_go.wait(PATIENCE)
        self.has_ended = True
        return threading.get_ident()


def test_with_one_thread_the_caller_does_the_work():
    assert Task(threading.get_ident, threads=1).result() == threading.get_ident()


def test_a_thread_that_waits_does_brief_tasks_and_leaves_the_others():
    held, ran = Held(), []
    lengthy = Task(partial(ran.append, 1), threads=2)

    def end_both():
        lengthy.drop()
        held.let_go.set()
        return threading.get_ident()

    brief = Task(end_both, threads=2, is_brief=True)
    assert held.task.result() != threading.get_ident()
    assert (brief.result(), ran) == (threading.get_ident(), [])


def test_dropping_waits_for_a_task_that_has_begun_and_skips_the_others():
    held, ran = Held(), []
    tasks = deque([held.task, Task(partial(ran.append, 1), threads=2)])
    threading.Timer(0.05, held.let_go.set).start()
    drop_all(tasks)
    assert (held.has_ended, ran) == (True, [])


@pytest.mark.parametrize("failing", [0, 3])
def test_an_error_is_raised_only_once_no_thread_is_at_work(failing, monkeypatch):
    monkeypatch.setenv("STREAM_SCALE_THREADS", "4")
    everyone, ended = threading.Barrier(4), []

    def work(index):
        everyone.wait(PATIENCE)
        if index == failing:
            raise OSError("damaged")
        threading.Event().wait(0.03)
        ended.append(index)

    with pytest.raises(OSError, match="damaged"):
        run_all([partial(work, index) for index in range(4)])
    assert len(ended) == 3


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE)
    return done.returncode, done.stdout.split()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_helpers_of_its_own_and_none_of_its_parents_tasks():
    script = """
import os, threading
from stream_scale.scalers.core.tasks import Task
let_go, helped = threading.Event(), threading.Event()
tasks = [Task(let_go.wait, 2), Task(lambda: os.write(1, b"parent's "), 2)]
if not os.fork():
    Task(helped.set, 2)
    os.write(1, b"helped " if helped.wait(10) else b"alone ")
    raise SystemExit
os.wait()
let_go.set()
[task.result() for task in tasks]
"""
    assert run(script) == (0, [b"helped", b"parent's"])


def test_a_program_ends_though_it_left_a_reader_with_tasks_under_way():
    script = """
import os, time
os.environ["STREAM_SCALE_THREADS"] = "2"
from stream_scale.records.files.threads import in_order
results = in_order(lambda item: time.sleep(0.05) or item, iter(range(100)), [])
print(next(results))
"""
    assert run(script) == (0, [b"0"])
