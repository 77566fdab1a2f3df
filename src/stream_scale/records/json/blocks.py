"""Reads a JSON file as blocks of messages: JSON Lines, an array of objects, or pretty objects."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import Messages
from stream_scale.records.files.locations import reading, total_size
from stream_scale.records.json.cutters import Cut, Cutter, LineCutter, ValueCutter
from stream_scale.records.json.grammar import MAX_BYTES
from stream_scale.records.spans import Indices

_BLOCK_BYTES = 4 << 20
_FEWEST_RECORDS = 200  # Each name costs a little for each batch, so wide records get more bytes.

# An array opens, or an object's first line breaks off where a key or a value follows.
_OPEN = rb"\s*+(\[|\{([^\r\n]*[{\[,:])?[ \t]*+[\r\n])\s*+"
_NOT_LINES = re.compile(rb"\s*+\[\s*+[{\]n]|\s*+\{([^\r\n]*[{\[,])?[ \t]*+[\r\n]\s*+\"")
_UNDECIDED = re.compile(rb"\s*+(\{[^\r\n]*+)?|" + _OPEN)


@dataclass(frozen=True, slots=True)
class Elements(Messages):
    """Records that may share a line, and so are counted too."""

    counts: Indices = field(kw_only=True)

    def take(self, rows: Any) -> Self:
        return replace(Messages.take(self, rows), counts=self.counts[rows])

    def position(self, row: int) -> str:
        return f"{Messages.position(self, row)}, record {self.counts[row]}"


def read_blocks(path: str, encoding: str) -> Iterator[tuple[Messages, int]]:
    """Also yield the bytes on disk that each block took. A pipe is read as it fills."""
    source = "standard input" if path == "-" else path
    with reading(path) as file:
        read = getattr(file.stream, "read1" if total_size([path]) is None else "read")
        cutter: Cutter = LineCutter()
        count = 0
        try:
            more = _in_utf8(read, encoding)
            head = _head(more)
            if _NOT_LINES.match(head):
                cutter = ValueCutter()
            for records, lines, _ in _cuts(cutter, head, more, source):
                block = Messages.of(records, offsets=lines, source=source)
                if isinstance(cutter, ValueCutter):
                    parts = block.values, block.keys, block.headers, block.timestamps, block.offsets
                    block = Elements(*parts, source, counts=count + 1 + np.arange(len(block)))
                count += len(block)
                yield block, file.advance()
        except UnicodeError:
            place = f"from line {cutter.line} or later"
            raise DataError(f"{source} is not in {encoding}, {place}") from None


def _in_utf8(read: Callable[[int], bytes], encoding: str) -> Callable[[int], bytes]:
    if codecs.lookup(encoding).name == "utf-8":
        return read
    texts = codecs.iterdecode(iter(lambda: read(_BLOCK_BYTES), b""), encoding)
    return lambda _: next(texts, "").encode()


def _head(more: Callable[[int], bytes]) -> bytes:
    """As much as tells the layout. A slow pipe's first record is not kept waiting for another."""
    head = b""
    while len(head) <= MAX_BYTES and (
        codecs.BOM_UTF8.startswith(head) or _UNDECIDED.fullmatch(head.removeprefix(codecs.BOM_UTF8))
    ):
        if not (block := more(_BLOCK_BYTES)):
            break
        head += block
    return head.removeprefix(codecs.BOM_UTF8)


def _cuts(cutter: Cutter, text: bytes, more: Callable[[int], bytes], source: str) -> Iterator[Cut]:
    size, is_last = _BLOCK_BYTES, False
    while True:
        cut = cutter.cut(text)
        if count := len(cut.lines):
            yield cut
            size = min(max(_BLOCK_BYTES, _FEWEST_RECORDS * cut.used // count), 2 * _BLOCK_BYTES)
        rest = text[cut.used :]
        if isinstance(cutter, ValueCutter) and (fault := _fault(cutter, rest, is_last)):
            raise DataError(f"{source}, line {cutter.line}: {fault}")
        if is_last:
            return
        block = more(size)
        is_last = not block
        # A line that is past the limit is cut short, so that it cannot fill memory.
        text = rest[: MAX_BYTES + 1] + (block or (b"\n" if type(cutter) is LineCutter else b" "))


def _fault(cutter: ValueCutter, rest: bytes, is_last: bool) -> str | None:
    """Records that span lines have no sure start after damage, so the whole file is refused."""
    if is_last and (rest or cutter.is_in_array):
        return "the JSON ends before its last record or its array is closed"
    if cutter.is_lost:
        return "in the record that starts here, a line ends inside quotes"
    if len(rest) > MAX_BYTES:
        return f"the record is not closed within the limit of {MAX_BYTES >> 20} MiB"
    return None
