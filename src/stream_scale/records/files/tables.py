"""CSV, TSV and Parquet files, which are read and written as Arrow tables."""

from collections.abc import Generator, Iterator
from contextlib import closing

from stream_scale.errors import ConfigError
from stream_scale.records.batch import Decoded
from stream_scale.records.files.locations import format_of
from stream_scale.records.files.names import Names
from stream_scale.records.files.threads import ahead
from stream_scale.records.files.writer import open_writer
from stream_scale.records.formats import FileRequest

__all__ = ["open_writer", "read_files"]


def read_files(request: FileRequest) -> Iterator[Decoded]:
    """Tables are read ahead, so a scaler may give way only to one of the same features."""
    first = request.plan()
    names = Names(first, others=request.rewrites)
    with closing(ahead(_read_each(request, names), request.paths)) as batches:
        for count, (batch, size) in enumerate(batches):
            now = request.plan() if count else first
            if any(getattr(now, part) != getattr(first, part) for part in _PLAN):
                raise ConfigError("the scaler's features changed while a file was being scaled")
            yield batch
            request.advance(size)


_PLAN = ("patterns", "learned", "by", "keep_raw")


def _read_each(request: FileRequest, names: Names) -> Generator[tuple[Decoded, int], None, None]:
    for path in request.paths:
        if format_of(path, request.formats.format) == "parquet":
            from stream_scale.records.files.parquet import read_parquet

            yield from read_parquet(path, names, request.formats)
        else:
            from stream_scale.records.files.delimited import read_delimited

            yield from read_delimited(path, names, request.formats)
