"""A command writes all of its output or fails, and leaves no scratch file behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.commands import run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and file limits")

COMMAND = [sys.executable, "-m", "stream_scale"]
SCALE = "--snapshot s.json"
# Runs a command whose files may not pass 500 bytes: a write takes what fits, as on a full disk.
LIMITED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def _fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("größe€\n" + "".join(f"{at}\n" for at in range(200)), encoding="utf-8")
    Path("bad.csv").write_text("größe€\n" + "1\n1\nno\n" * 50, encoding="utf-8")
    run("fit", "a.csv", "--scale", "*=standard", "-o", "s.json")


@pytest.mark.parametrize(
    "line",
    [
        *(f"transform a.csv - --format {kind} {SCALE}" for kind in ("jsonl", "csv", "parquet")),
        f"transform bad.csv /dev/null --dead-letters - {SCALE}",
        "fit a.csv --scale *=standard -o -",
    ],
)
@pytest.mark.thorough
def test_a_short_write_is_a_failure(line):
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with open("out", "wb") as out:
        limited = [sys.executable, "-c", LIMITED, *COMMAND, *line.split()]
        done = subprocess.run(
            limited, stdout=out, stderr=subprocess.PIPE, env=environment, text=True
        )
    assert done.returncode == 2
    assert "too large" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_terminal_that_lacks_a_letter_gets_an_escape():
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run([*COMMAND, "show", "s.json"], capture_output=True, env=environment)
    assert "größe\\u20ac" in done.stdout.decode("latin-1")


@pytest.mark.parametrize(
    ("closed", "line"),
    [
        ("<&-", f"transform - b.csv {SCALE}"),
        (">&-", f"transform a.csv - {SCALE}"),
        (">&-", "show s.json"),
        (">&-", "export s.json --format serving -o -"),
    ],
)
@pytest.mark.thorough
def test_a_closed_stream_is_refused(closed, line):
    shell = ["sh", "-c", f'exec "$@" {closed}', "sh", *COMMAND, *line.split()]
    done = subprocess.run(shell, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "closed" in done.stderr


DROPS = ["Doomed()", "with suppress(BaseException): strike()"]


@pytest.mark.parametrize(
    ("strike", "name", "status"),
    [
        *((strike, "SIGTERM", 143) for strike in [*DROPS, "wrap()", "keep()"]),
        *((strike, "SIGINT", 130) for strike in DROPS),
    ],
)
def test_a_signal_whose_exception_is_dropped_still_ends_the_command(strike, name, status):
    program = f"""if True:
        import signal, sys, time
        from contextlib import suppress
        from stream_scale import atomic
        def strike(*_):
            signal.raise_signal(signal.{name})
        def wrap():
            try: strike()
            finally: raise RuntimeError
        def keep():
            atomic._LEAVING_SECONDS = 0.1
            try: strike()
            except BaseException as error: keep.error = error
        class Doomed:
            __del__ = strike
        atomic._LEAVING_SECONDS = 300
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with atomic.whole_output():
                {strike}
                time.sleep(300)
        except KeyboardInterrupt:
            sys.exit(130)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.returncode == status


@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGHUP", None)])
@pytest.mark.thorough
def test_a_signal_leaves_no_partial_file(number):
    line = f"transform - b.parquet --format csv {SCALE}".split()
    with subprocess.Popen([*COMMAND, *line], stdin=subprocess.PIPE) as process:
        while not list(Path().glob(".*.partial")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert sorted(os.listdir()) == ["a.csv", "bad.csv", "s.json"]
