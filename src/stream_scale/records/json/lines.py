"""JSON Lines files: a message on each line."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import NO_PARTITION, Decoded, Messages
from stream_scale.records.files.locations import creating, reading, total_size
from stream_scale.records.formats import FileRequest, Formats, Writer
from stream_scale.records.json.codec import JsonBatch
from stream_scale.records.json.text import MAX_BYTES
from stream_scale.records.spans import Spans

_BLOCK_BYTES = 1 << 20
_FEWEST_LINES = 200


_ADVICE = (
    " (JSON Lines has one object on each line, in UTF-8; for others see --format and --encoding)"
)


def read_files(request: FileRequest) -> Iterator[Decoded]:
    for path in request.paths:
        for lines, size in read_lines(path, request.formats.encoding):
            batch = JsonBatch(lines, request.plan(), request.formats)
            if batch.bad.get(0, "").startswith("not ") and lines.offsets[0] == 1:
                batch.bad[0] += _ADVICE
            yield batch
            request.advance(size)


@contextmanager
def open_writer(name: str, formats: Formats, *, is_live: bool) -> Iterator[Writer]:
    with creating(name) as stream:
        yield LineWriter(stream, flushes=name == "-")


class LineWriter:
    def __init__(self, stream: BinaryIO, *, flushes: bool) -> None:
        self._stream, self._flushes = stream, flushes

    def encode(self, batch: Decoded) -> bytearray:
        records = batch.as_json()
        if batch.bad:
            records = records.take(np.delete(np.arange(len(batch)), list(batch.bad)))
        if batch.partition != NO_PARTITION:
            # A message may span lines. In JSON, a line break is only ever a space.
            one_line = records.data.tobytes().translate(bytes.maketrans(b"\r\n", b"  "))
            records = Spans(one_line, records.starts, records.sizes)
        return records.joined(b"\n", null=b"null")

    def write(self, encoded: bytearray) -> None:
        self._stream.write(encoded)
        if self._flushes:
            self._stream.flush()


def read_lines(path: str, encoding: str) -> Iterator[tuple[Messages, int]]:
    """Skip blank lines, and take a line of `null` as a tombstone. A pipe is read as it fills."""
    with reading(path) as file:
        read = getattr(file.stream, "read1" if total_size([path]) is None else "read")
        size = _BLOCK_BYTES
        blocks: Iterator[bytes] = iter(lambda: read(size), b"")
        if codecs.lookup(encoding).name != "utf-8":
            blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding))
        first = 1
        try:
            for lines in _whole_lines(blocks):
                if first == 1:
                    lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
                yield (
                    _records(lines, first, "standard input" if path == "-" else path),
                    file.advance(),
                )
                first += len(lines)
                # Each name costs a little for each batch, so wide records get larger blocks.
                size = min(max(_BLOCK_BYTES, _FEWEST_LINES * len(lines[0])), 8 * _BLOCK_BYTES)
        except UnicodeError:
            raise DataError(f"{path} is not in {encoding}, from line {first} or later") from None


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """A line that is past the size limit is cut short, so that it cannot fill memory."""
    pieces: list[bytes] = []
    held = 0
    after_return = False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = block.split(b"\n")
        if lines:
            lines[0] = b"".join([*pieces, lines[0]])
            pieces, held = [], 0
            yield lines
        if held <= MAX_BYTES:
            pieces.append(rest)
            held += len(rest)
    if held:
        yield [b"".join(pieces)]


def _records(lines: list[bytes], first: int, source: str) -> Messages:
    if min(lines).startswith(b"{"):  # Blanks and `null` sort before a brace.
        return Messages.of(lines, offsets=np.arange(first, first + len(lines)), source=source)
    kept = {number: line for number, line in enumerate(lines, first) if line.strip()}
    values = [None if line.strip() == b"null" else line for line in kept.values()]
    return Messages.of(values, offsets=list(kept), source=source)
