"""Reads a JSON file as blocks of messages: JSON Lines, an array of objects, or pretty objects."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stream_scale.errors import DataError
from stream_scale.records.batch import Messages
from stream_scale.records.files.locations import Reading, reading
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


def read_blocks(path: str, encoding: str, advance: Callable[[int], object]) -> Iterator[Messages]:
    """A pipe is read as it fills."""
    source = "standard input" if path == "-" else path
    with reading(path, encoding, advance) as file:
        head, count = _head(file), 0
        cutter = ValueCutter() if _NOT_LINES.match(head) else LineCutter()
        for records, lines, _ in _cuts(cutter, head, file, source):
            block = Messages.of(records, offsets=lines, source=source)
            if isinstance(cutter, ValueCutter):
                parts = block.values, block.keys, block.headers, block.timestamps, block.offsets
                block = Elements(*parts, source, counts=count + 1 + np.arange(len(block)))
            count += len(block)
            yield block


def _head(file: Reading) -> bytes:
    """As much as tells the layout. A slow pipe's first record is not kept waiting for another."""
    head = b""
    while not (file.at_end or len(head) > MAX_BYTES) and (
        codecs.BOM_UTF8.startswith(head) or _UNDECIDED.fullmatch(head.removeprefix(codecs.BOM_UTF8))
    ):
        head += file.read(_BLOCK_BYTES)
    return head.removeprefix(codecs.BOM_UTF8)


def _cuts(cutter: Cutter, text: bytes, file: Reading, source: str) -> Iterator[Cut]:
    size, ending = _BLOCK_BYTES, b"\n" if type(cutter) is LineCutter else b" "
    while True:
        cut = cutter.cut(text := text + ending if file.at_end else text)
        if count := len(cut.lines):
            yield cut
            size = min(max(_BLOCK_BYTES, _FEWEST_RECORDS * cut.used // count), 2 * _BLOCK_BYTES)
        rest = text[cut.used :]
        if isinstance(cutter, ValueCutter) and (fault := _fault(cutter, rest, file.at_end)):
            raise DataError(f"{source}, line {cutter.line}: {fault}")
        if file.at_end:
            return
        # A line that is past the limit is cut short, so that it cannot fill memory.
        text = rest[: MAX_BYTES + 1] + file.read(size)


def _fault(cutter: ValueCutter, rest: bytes, is_last: bool) -> str | None:
    """Records that span lines have no sure start after damage, so the whole file is refused."""
    if cutter.is_lost:
        return "in the record that starts here, a line ends inside quotes"
    if is_last and (rest or cutter.is_in_array):
        return "the JSON ends before its last record or its array is closed"
    if len(rest) > MAX_BYTES:
        return f"the record is not closed within the limit of {MAX_BYTES >> 20} MiB"
    return None
