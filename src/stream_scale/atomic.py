"""Output that is whole, or else an error: files, and standard output."""

import errno
import io
import os
import shutil
import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import BinaryIO

_DROPPED_SECONDS, _LEAVING_SECONDS = 0.02, 15
_CLOSED = errno.EBADF, "it is closed", "standard output"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends without an error."""
    given = Path(path)
    if given.exists() and not given.is_file():
        yield given  # A device, a pipe such as /dev/stdout, or a folder must not be replaced.
        return
    target = given.resolve()
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        try:
            scratch.touch()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(given)) from None
        if target.is_file():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        with suppress(OSError):  # It has taken its place, or could not be made.
            scratch.unlink()


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """Yield a stream whose bytes have all been written when the block ends without an error."""
    if sys.stdout is None or sys.stdout.closed or isinstance(sys.stdout, _Closed):
        raise OSError(*_CLOSED)
    sys.stdout.flush()
    if not _is_a_file(sys.stdout):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    # Under PYTHONUNBUFFERED, `sys.stdout.buffer` may take a part of a write and drop the rest.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
        yield stream


@contextmanager
def whole_output() -> Iterator[None]:
    """Run a command so that it prints all of its text or fails, and leaves no scratch file.

    Letters that the terminal's encoding lacks are escaped. A signal that ends the process does so
    by an exception, unless it is ignored, as under `nohup`.
    """

    def resend(number: int, seconds: float) -> None:
        again = threading.Timer(seconds, os.kill, (os.getpid(), number))
        again.daemon = True
        again.start()
        stack.callback(again.cancel)

    def watched(exception: BaseException, number: int) -> BaseException:
        """A finaliser drops an exception, and so does a compiled module while it is imported."""
        stack.callback(weakref.finalize(exception, resend, number, _DROPPED_SECONDS).detach)
        return exception

    def interrupt(number: int, _: object) -> None:
        raise watched(_Interrupt(), number)

    def leave(number: int, _: object) -> None:
        resend(number, _LEAVING_SECONDS)  # In case that something keeps the exception, and goes on.
        stack.callback(sys.exit, 128 + number)  # Even if the exception is turned into another.
        raise watched(_Exit(128 + number), number)

    with ExitStack() as stack:
        if sys.stdout is None:
            stack.enter_context(redirect_stdout(_Closed()))
        elif _is_a_file(sys.stdout):
            stream, encoding = stack.enter_context(standard_output()), sys.stdout.encoding
            text = io.TextIOWrapper(stream, encoding, "backslashreplace", line_buffering=True)
            stack.enter_context(redirect_stdout(stack.enter_context(text)))
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, leave)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                stack.callback(
                    signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt)
                )
        yield


class _Exit(SystemExit):
    """Unlike its base, it can be referred to weakly."""


class _Interrupt(KeyboardInterrupt):
    """Likewise."""


class _Closed(io.StringIO):
    """Where standard output is closed, Python has None, and printing to that says nothing."""

    def write(self, text: str) -> int:
        raise OSError(*_CLOSED)


def _is_a_file(text: object) -> bool:
    """A test runner or a notebook puts a stream of its own in the place of standard output."""
    stream = getattr(text, "buffer", None)
    return isinstance(getattr(stream, "raw", stream), io.FileIO)
