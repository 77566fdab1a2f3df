"""From a source or sink as the user names it to streams of bytes."""

import codecs
import glob
import gzip
import io
import os
import select
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from stream_scale.atomic import replacing, standard_output
from stream_scale.errors import ConfigError, DataError
from stream_scale.records.files.folders import (
    FORMATS,
    files_in,
    identity_of,
    refuse_logged_tables,
    suffix_of,
    would_match,
)

_UNSUPPORTED = {".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".orc", ".feather", ".avro"}
# On digits, higher levels take several times as long and save about a tenth.
_GZIP_LEVEL = 1
_HELD_BYTES = 16 << 20
KEEP_BYTES = "surrogateescape"


def format_of(name: str, given: str | None = None) -> str:
    """Return the format that a name's suffix tells, or else the given one, or else JSON Lines.

    >>> format_of("Sales.CSV.gz"), format_of("-", "tsv"), format_of("-")
    ('csv', 'tsv', 'jsonl')
    """
    suffix = suffix_of(name)
    if suffix in _UNSUPPORTED:
        raise ConfigError(
            f"{name}: {suffix} files are not supported; use CSV, TSV, Parquet or JSON Lines"
        )
    return FORMATS.get(suffix) or given or "jsonl"


def is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def expand(source: str) -> list[str]:
    """Return the files that a name, a glob or a folder stands for, sorted by name."""
    if source == "-" or (os.path.exists(source) and not os.path.isdir(source)):
        return [source]
    names = files_in(source)
    if not names:
        if os.path.isdir(source):
            raise ConfigError(f"the folder {source} holds no CSV, TSV, Parquet or JSON Lines file")
        raise ConfigError(
            f"no file matches {source}" if glob.has_magic(source) else f"{source}: no such file"
        )
    refuse_logged_tables(source, names)
    return names


def total_size(names: Sequence[str]) -> int | None:
    """Return the files' bytes on disk, or None if one is a pipe."""
    if all(name != "-" and os.path.isfile(name) for name in names):
        return sum(map(os.path.getsize, names))
    return None


def refuse_overwrite(source: str, target: str) -> None:
    """Raise if writing `target` would replace a file of `source`, or add one to it."""
    written = identity_of(target, descriptor=1)
    if written and any(written == identity_of(name, descriptor=0) for name in expand(source)):
        raise ConfigError(f"{target} is also the source; write to another file")
    if target != "-" and would_match(source, Path(target).absolute()):
        raise ConfigError(
            f"{target} would become part of the source {source}; write it somewhere else"
        )


class Reading:
    """An open file's text, in UTF-8. `advance` hears of the bytes on disk that have been read."""

    def __init__(
        self, stream: BinaryIO, on_disk: BinaryIO, encoding: str, advance: Callable[[int], object]
    ) -> None:
        self.stream, self._on_disk, self._advance = stream, on_disk, advance
        codec = codecs.lookup(encoding)
        self._decoder = None if codec.name == "utf-8" else codec.incrementaldecoder()
        self._reported = 0
        self.at_end = self.is_paused = False

    def keep_odd_bytes(self) -> None:
        """Let bytes that do not fit the encoding through, so that they spoil only their row."""
        if self._decoder:
            self._decoder.errors = KEEP_BYTES

    def read(self, size: int, patience: float = 0) -> bytes:
        """Take `size` bytes, or fewer if the file is `at_end` or a pipe `is_paused`.

        What a pipe has given waits for more for `patience` seconds.
        """
        if self._on_disk.seekable():
            block = self.stream.read(size)
            self.at_end = len(block) < size
            self._advance(self._on_disk.tell() - self._reported)
            self._reported = self._on_disk.tell()
        else:
            read = cast(io.BufferedReader, self.stream).read1
            pieces = [read(size)]
            deadline = time.monotonic() + patience
            while (
                pieces[-1] and (size := size - len(pieces[-1])) and _has_more(self.stream, deadline)
            ):
                pieces.append(read(size))
            block, self.at_end, self.is_paused = b"".join(pieces), not pieces[-1], size > 0
        if self._decoder:
            return self._decoder.decode(block, self.at_end).encode(errors=KEEP_BYTES)
        return block


@contextmanager
def reading(
    name: str, encoding: str = "utf-8", advance: Callable[[int], object] = lambda _: None
) -> Iterator[Reading]:
    """Open a file, or standard input for `-`, and unpack it if it is gzipped."""
    if name == "-" and (sys.stdin is None or sys.stdin.closed):
        raise ConfigError("standard input is closed")
    with ExitStack() as stack:
        on_disk = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
        stream = (
            stack.enter_context(gzip.GzipFile(fileobj=on_disk)) if is_gzipped(name) else on_disk
        )
        try:
            yield Reading(cast(BinaryIO, stream), on_disk, encoding, advance)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"{name} is not a whole gzip file: {error}") from None
        except UnicodeError as error:
            raise DataError(f"{name} does not fit --encoding {encoding}: {error}") from None


@contextmanager
def creating(name: str) -> Iterator[BinaryIO]:
    """Write a file that appears only if the block ends without an error, or `-`."""
    if name == "-":
        with standard_output() as stream:
            yield stream
        return
    with replacing(name) as scratch, packing(scratch, is_gzipped(name)) as stream:
        yield stream


class _WriteBehind(io.FileIO):
    """Hands a long file to the disk as it grows, and lets the system reuse the memory.

    Otherwise it would crowd the source out of the cache, and the final `fsync` would take long.
    """

    _held = 0

    def write(self, data: Any, /) -> int:
        size = super().write(data)
        self._held += size
        if self._held >= _HELD_BYTES:
            self._held = 0
            with suppress(AttributeError, OSError):  # Not every system or file takes advice.
                os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return size


@contextmanager
def packing(path: Path, gzipped: bool) -> Iterator[BinaryIO]:
    with io.BufferedWriter(_WriteBehind(path, "wb")) as on_disk:
        if not gzipped:
            yield on_disk
            return
        # With no name or time in the header, the same rows give the same bytes.
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, on_disk, mtime=0) as packed:
            yield cast(BinaryIO, packed)


def _has_more(pipe: BinaryIO, deadline: float) -> bool:
    if sys.platform == "win32":  # It can wait only for sockets.
        return False
    return bool(select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0])
