import gc
import signal
from importlib import import_module
from pathlib import Path

import pytest

pytest_plugins = ["tests.support.kafka"]
SOURCE = Path(__file__).parent / "src"

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # Under nohup.
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imported modules and the tests live to the end, so the collector need not visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collect_file(file_path):
    """In its search for doctests, pytest would import a compiled module from its source."""
    if file_path.suffix == ".py" and file_path.with_suffix(".pxd").exists():
        import_module(".".join(file_path.relative_to(SOURCE).with_suffix("").parts))
