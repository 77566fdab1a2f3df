"""Runs the command in a process of its own, as `stream-scale` or `python -m stream_scale`."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

from stream_scale.cli import main
from stream_scale.kafka.address import is_address

_READERS = ("fit", "transform", "profile", "drift")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _Unneeded:
    """Keeps Arrow from importing what it does well without.

    It would load pandas only to see that a list is not a frame, and the clouds to open a file.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._s3fs"):
            raise ModuleNotFoundError(f"this command runs without {name}", name=name)


def run() -> None:
    """Set what a library may not set in its user's process, and run the command."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin as they start.
    if sys.argv[1:2] and sys.argv[1] in _READERS:
        sys.meta_path.insert(0, _Unneeded())
        _keep_freed_memory()
        if not any(map(is_address, sys.argv)):
            sys.setswitchinterval(5e-5)  # A file's threads need the GIL often, and briefly.
    try:
        main(prog_name="stream-scale")
    finally:
        gc.freeze()  # Python would search every module for cycles on its way out.


def _keep_freed_memory() -> None:
    """Each batch needs the buffers that the last freed, which the system would clear anew."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has these settings.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            mallopt(_M_TRIM_THRESHOLD, 64 << 20)
            mallopt(_M_ARENA_MAX, 1)  # Or each thread would keep its own.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


if __name__ == "__main__":
    run()
