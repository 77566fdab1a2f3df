"""CSV, TSV and Parquet files, which are read and written as Arrow tables."""

from collections.abc import Generator, Iterator
from contextlib import closing
from operator import attrgetter

from stream_scale.errors import ConfigError
from stream_scale.records.batch import Decoded
from stream_scale.records.files.locations import format_of
from stream_scale.records.files.names import Names
from stream_scale.records.files.threads import ahead
from stream_scale.records.files.writer import open_writer
from stream_scale.records.formats import FileRequest

__all__ = ["open_writer", "read_files"]


_PLAN = attrgetter("patterns", "learned", "by", "keep_raw")


def read_files(request: FileRequest) -> Iterator[Decoded]:
    """Tables are read ahead, so a scaler may give way only to one of the same features."""
    first = request.plan()
    names = Names(first, others=request.rewrites)
    with closing(ahead(_read_each(request, names), request.paths)) as batches:
        for count, batch in enumerate(batches):
            if count and _PLAN(request.plan()) != _PLAN(first):
                raise ConfigError("the scaler's features changed while a file was being scaled")
            yield batch


def _read_each(request: FileRequest, names: Names) -> Generator[Decoded, None, None]:
    for path in request.paths:
        if format_of(path, request.formats.format) == "parquet":
            from stream_scale.records.files.parquet import read_parquet as read
        else:
            from stream_scale.records.files.delimited import read_delimited as read
        yield from read(path, names, request)
