"""Cuts a JSON Lines file into messages."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stream_scale.errors import DataError
from stream_scale.records.files.locations import reading, total_size
from stream_scale.records.json.text import MAX_BYTES

_BLOCK_BYTES = 1 << 20
_FEWEST_LINES = 200


@dataclass(frozen=True, slots=True)
class Lines:
    """Some records of a file, their line numbers, and the bytes on disk that they took."""

    values: list[bytes | None]
    numbers: Sequence[int]
    size: int


def read_lines(path: str, encoding: str) -> Iterator[Lines]:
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
                yield _records(lines, first, file.advance())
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


def _records(lines: list[bytes], first: int, size: int) -> Lines:
    if min(lines).startswith(b"{"):  # Blanks and `null` sort before a brace.
        return Lines(list(lines), range(first, first + len(lines)), size)
    kept = {number: line for number, line in enumerate(lines, first) if line.strip()}
    values = [None if line.strip() == b"null" else line for line in kept.values()]
    return Lines(values, list(kept), size)
