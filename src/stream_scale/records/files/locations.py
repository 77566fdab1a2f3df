"""From a source or sink as the user names it to streams of bytes."""

import glob
import gzip
import io
import os
import select
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from stream_scale.atomic import replacing, standard_output
from stream_scale.errors import ConfigError, DataError
from stream_scale.records.formats import FILE_FORMATS

_FORMATS = {suffix: name for name, kind in FILE_FORMATS.items() for suffix in kind.suffixes}
_UNSUPPORTED = {".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".orc", ".feather", ".avro"}
_TABLE_MARKS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
    "a Paimon": "snapshot/snapshot-[0-9]*",
}
# On digits, higher levels take several times as long and save about a tenth.
_GZIP_LEVEL = 1
_PIPE_PATIENCE = 0.1  # Seconds that a row may wait for others.


def format_of(name: str, given: str | None = None) -> str:
    """Return the format that a name's suffix tells, or else the given one, or else JSON Lines.

    >>> format_of("Sales.CSV.gz"), format_of("-", "tsv"), format_of("-")
    ('csv', 'tsv', 'jsonl')
    """
    suffix = _suffix(name)
    if suffix in _UNSUPPORTED:
        raise ConfigError(
            f"{name}: {suffix} files are not supported; use CSV, TSV, Parquet or JSON Lines"
        )
    return _FORMATS.get(suffix) or given or "jsonl"


def is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def expand(source: str) -> list[str]:
    """Return the files that a name, a glob or a folder stands for, sorted by name."""
    if source == "-" or (os.path.exists(source) and not os.path.isdir(source)):
        return [source]
    names = _matches(source)
    if not names:
        if os.path.isdir(source):
            raise ConfigError(f"the folder {source} holds no CSV, TSV, Parquet or JSON Lines file")
        raise ConfigError(
            f"no file matches {source}" if glob.has_magic(source) else f"{source}: no such file"
        )
    folders = {Path(name).resolve().parent for name in names}
    _refuse_table(
        source, sorted({above for folder in folders for above in (folder, *folder.parents)})
    )
    return names


def total_size(names: Sequence[str]) -> int | None:
    """Return the files' bytes on disk, or None if one is a pipe."""
    if all(name != "-" and os.path.isfile(name) for name in names):
        return sum(map(os.path.getsize, names))
    return None


def refuse_overwrite(source: str, target: str) -> None:
    """Raise if writing `target` would replace a file of `source`, or add one to it."""
    if os.path.isdir(target):
        raise ConfigError(f"{target} is a folder; name a file to write")
    written = _identity(target, descriptor=1)
    if written and any(written == _identity(name, descriptor=0) for name in expand(source)):
        raise ConfigError(f"{target} is also the source; write to another file")
    if target != "-" and _would_match(source, Path(target).absolute()):
        raise ConfigError(
            f"{target} would become part of the source {source}; write it somewhere else"
        )


class Reading:
    """An open file's content, and how far it has been read."""

    def __init__(self, stream: BinaryIO, on_disk: BinaryIO) -> None:
        self.stream = stream
        self._on_disk = on_disk
        self._reported = 0
        self.at_end = self.is_paused = False

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer if the file is `at_end` or a pipe `is_paused`."""
        if self._on_disk.seekable() or self.stream is not self._on_disk:
            block = self.stream.read(size)
            self.at_end = len(block) < size
            return block
        read = cast(io.BufferedReader, self.stream).read1
        pieces = [read(size)]
        deadline = time.monotonic() + _PIPE_PATIENCE
        while pieces[-1] and (size := size - len(pieces[-1])) and _has_more(self.stream, deadline):
            pieces.append(read(size))
        self.at_end, self.is_paused = not pieces[-1], size > 0
        return b"".join(pieces)

    def advance(self) -> int:
        """Return the bytes on disk that were used since the last call; 0 for a pipe."""
        before = self._reported
        if self._on_disk.seekable():
            self._reported = self._on_disk.tell()
        return self._reported - before


@contextmanager
def reading(name: str) -> Iterator[Reading]:
    """Open a file, or standard input for `-`, and unpack it if it is gzipped."""
    if name == "-" and (sys.stdin is None or sys.stdin.closed):
        raise ConfigError("standard input is closed")
    with ExitStack() as stack:
        on_disk = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
        if not is_gzipped(name):
            yield Reading(on_disk, on_disk)
            return
        try:
            unpacked = stack.enter_context(gzip.GzipFile(fileobj=on_disk))
            yield Reading(cast(BinaryIO, unpacked), on_disk)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"{name} is not a whole gzip file: {error}") from None


@contextmanager
def creating(name: str) -> Iterator[BinaryIO]:
    """Write a file that appears only if the block ends without an error, or `-`."""
    if name == "-":
        with standard_output() as stream:
            yield stream
        return
    with replacing(name) as scratch, packing(scratch, is_gzipped(name)) as stream:
        yield stream


@contextmanager
def packing(path: Path, gzipped: bool) -> Iterator[BinaryIO]:
    with path.open("wb") as on_disk:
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


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _matches(source: str) -> list[str]:
    """Each file once, however many links lead to it: under its own name, if that matches."""
    if os.path.isdir(source):
        found = [name for name in _walk(source) if _is_data(Path(name).relative_to(source))]
    else:
        found = glob.glob(os.path.expanduser(source), recursive=True)
    files: dict[tuple[int, int] | None, str] = {}
    for name in sorted(found, key=lambda name: (_links_in(name), name)):
        files.setdefault(_identity(name, descriptor=0), name)
    return sorted(name for identity, name in files.items() if identity)


def _walk(top: str) -> Iterator[str]:
    """Follow links, but into no folder twice, so that a loop of them ends."""
    entered, waiting = set(), [top]
    for start in waiting:
        for folder, folders, files in os.walk(start, onerror=_raise):
            if (real := os.path.realpath(folder)) in entered:
                folders.clear()
                continue
            entered.add(real)
            folders[:] = sorted(name for name in folders if name[0] not in "_.")
            waiting += filter(os.path.islink, (os.path.join(folder, name) for name in folders))
            yield from (os.path.join(folder, name) for name in files)


def _raise(error: OSError) -> None:
    raise error


def _links_in(name: str) -> int:
    return sum(path.is_symlink() for path in (Path(name), *Path(name).parents))


def _refuse_table(source: str, folders: Iterable[str | Path]) -> None:
    """Such a table keeps the files of deleted and rewritten rows; only its log says which count."""
    for folder in folders:
        for kind, mark in _TABLE_MARKS.items():
            if next(Path(folder).glob(mark), None):
                raise ConfigError(
                    f"{source}: {folder} is {kind} table, whose files also hold deleted rows; "
                    "export its current rows to plain Parquet"
                )


def _is_data(path: Path) -> bool:
    """Spark and Hive keep their own notes in files and folders whose names start with `_`."""
    return _suffix(path.name) in _FORMATS and not any(part[0] in "_." for part in path.parts)


def _identity(name: str, descriptor: int) -> tuple[int, int] | None:
    """Tell a regular file from all others, through links and shell redirections."""
    file = descriptor if name == "-" else name
    if not os.path.isfile(file):
        return None
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _would_match(source: str, target: Path) -> bool:
    """Whether the next run would read this run's output, and so count its rows twice."""
    if os.path.isdir(source):
        folder, target = Path(source).resolve(), target.resolve()
        is_inside = target.is_relative_to(folder) and _is_data(target.relative_to(folder))
        kinds = {_suffix(name) for name in _matches(source)}
        return is_inside and _suffix(target.name) in kinds
    if source == "-" or os.path.exists(source):
        return False
    pattern, path = os.path.abspath(os.path.expanduser(source)), Path(os.path.abspath(target))
    above, recursive, below = pattern.partition(f"{os.sep}**{os.sep}")
    if recursive:
        return path.match(below) and any(folder.match(above) for folder in path.parents)
    return path.match(pattern)
