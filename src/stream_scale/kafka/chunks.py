"""Named data of any size, as compressed messages that each fit Kafka's default limit."""

import zlib
from collections.abc import Mapping
from itertools import count, takewhile

from stream_scale.kafka.errors import StateError

CHUNK_BYTES = 900_000
# What `split` writes inflates at most 8 times, since Huffman coding takes a bit for each byte.
_MOST_INFLATION, _SMALL_BYTES = 16, 1 << 20


def chunk_key(name: str, index: int) -> bytes:
    return f"{name}#{index}".encode(errors="surrogatepass")


def split(name: str, data: bytes) -> list[tuple[bytes, bytes]]:
    """Keys and values: one zlib stream, cut into `name#0`, `name#1` and so on.

    >>> join(dict(split("state", b"abc")))
    {'state': b'abc'}
    """
    # Sketches hardly repeat themselves: looking for matches takes 3 times as long, to gain 3%.
    # Long strings are packed numbers. They would shrink by a quarter, for a sixth of our time.
    mostly_packed = 0 < 200 * data.count(b'"') < len(data)
    packer = zlib.compressobj(0 if mostly_packed else 1, strategy=zlib.Z_HUFFMAN_ONLY)
    packed = packer.compress(data) + packer.flush()
    return [
        (chunk_key(name, index), packed[start : start + CHUNK_BYTES])
        for index, start in enumerate(range(0, len(packed), CHUNK_BYTES))
    ]


def join(messages: Mapping[bytes, bytes]) -> dict[str, bytes]:
    """Undo `split`. Other keys, and chunks left over from longer data, are ignored."""
    joined, room = {}, _MOST_INFLATION * sum(map(len, messages.values())) + _SMALL_BYTES
    for first in messages:
        if first.endswith(b"#0"):
            try:
                name = first[:-2].decode(errors="surrogatepass")
                keys = takewhile(messages.__contains__, (chunk_key(name, i) for i in count()))
                joined[name] = _inflate(b"".join(messages[key] for key in keys), room)
                room -= len(joined[name])
            except (zlib.error, UnicodeDecodeError) as error:
                raise StateError(f"what is stored under {first!r} is damaged: {error}") from None
    return joined


def _inflate(packed: bytes, room: int) -> bytes:
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(packed, room + 1)
    if len(data) > room:
        raise zlib.error(f"it inflates to more than {_MOST_INFLATION} times its size")
    if not unpacker.eof:
        raise zlib.error("it is cut short")
    return data
