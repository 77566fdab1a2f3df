"""Where scaled records go when no worker writes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO, Protocol

from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Source
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.writer import SNAPSHOT_HEADER, TopicWriter, values_only
from stream_scale.records.files.locations import creating, format_of

_TABLE_RECORDS = 10_000


class Sink(Protocol):
    def write(self, values: list[bytes | None], snapshot_id: str | None) -> None:
        """Take JSON objects and tombstones."""


@contextmanager
def open_sink(name: str, source: Source, *, is_endless: bool) -> Iterator[Sink]:
    """A file appears only if the block ends without an error. `-` is like a CSV or TSV source."""
    formats = source.formats
    if name == "-" and source.is_text_table and formats.format is None:
        formats = replace(formats, format=format_of(source.paths[0]))
    if is_address(name):
        if formats.registry:
            raise ConfigError("a file has no schema to derive one from: leave out --registry")
        with TopicWriter(Address.parse(name), source.connection) as topic:
            yield _Topic(topic)
    elif format_of(name, formats.format) == "jsonl":
        with creating(name) as stream:
            yield _Lines(stream, is_live=name == "-", reflow=source.address is not None)
    else:
        from stream_scale.records.files.writer import open_writer

        with open_writer(name, formats, verbatim=source.is_text_table) as writer:
            sink = TableSink(writer, is_live=is_endless and name == "-")
            yield sink
            sink.flush()


class _Topic:
    def __init__(self, writer: TopicWriter) -> None:
        self._writer = writer

    def write(self, values: list[bytes | None], snapshot_id: str | None) -> None:
        headers = [(SNAPSHOT_HEADER, snapshot_id.encode())] if snapshot_id else None
        self._writer.write(values_only(values, headers))


class _Lines:
    """`reflow` is for messages that may span lines. In JSON, a line break is only ever a space."""

    def __init__(self, stream: BinaryIO, *, is_live: bool, reflow: bool) -> None:
        self._stream = stream
        self._is_live = is_live
        self._reflow = reflow

    def write(self, values: list[bytes | None], snapshot_id: str | None) -> None:
        lines = [value or b"null" for value in values]
        if self._reflow:
            lines = [line.replace(b"\n", b" ").replace(b"\r", b" ") for line in lines]
        self._stream.write(b"\n".join([*lines, b""]))
        if self._is_live:
            self._stream.flush()


class TableSink:
    """CSV, TSV or Parquet, which have no form for a tombstone."""

    def __init__(self, writer: Any, *, is_live: bool) -> None:
        self.writer = writer
        self._is_live = is_live
        self._held: list[bytes] = []
        self._size = 0

    def write(self, values: list[bytes | None], snapshot_id: str | None) -> None:
        records = list(filter(None, values))
        self._held += records
        self._size += sum(map(len, records))
        if self._is_live or len(self._held) >= _TABLE_RECORDS or self._size >= 8 << 20:
            self.flush()

    def flush(self) -> None:
        self.writer.write_json(self._held)
        self._held, self._size = [], 0
