"""Messages' headers, packed as Kafka packs them.

A message's headers are their count, and then each one's name and value with its length in front.
All are zigzag varints, and a length of -1 is a null. A message with no headers may have a null.
"""

from collections.abc import Sequence
from functools import lru_cache

from stream_scale.records.spans import Spans

Headers = Sequence[tuple[str, bytes | None]]


def pack_headers(headers: Sequence[Headers | None]) -> Spans:
    return Spans.of([_packed(own) if own else None for own in headers])


def unpack_headers(packed: Spans) -> list[Headers | None]:
    return [_unpacked(own) if own else None for own in packed]


def relabel(packed: Spans, stale: frozenset[str], added: Headers) -> Spans:
    """Leave off the headers with a `stale` name, and put `added` after the others."""
    if not (packed.sizes > 1).any():
        return Spans.repeat(_packed(added) if added else None, len(packed))
    kept = ([pair for pair in own or () if pair[0] not in stale] for own in unpack_headers(packed))
    return pack_headers([[*own, *added] for own in kept])


def header_values(packed: Spans, name: str) -> Spans:
    """Each message's last header of this name, or a null."""
    if not (packed.sizes > 1).any():
        return Spans.repeat(None, len(packed))
    return Spans.of([dict(own or ()).get(name) for own in unpack_headers(packed)])


def _packed(headers: Headers) -> bytes:
    parts = [_varint(len(headers))]
    for name, value in headers:
        for part in (name.encode(errors="surrogateescape"), value):
            parts += [_varint(-1 if part is None else len(part)), part or b""]
    return b"".join(parts)


@lru_cache(maxsize=1)
def _unpacked(data: bytes) -> Headers | None:
    at = 0

    def number() -> int:
        nonlocal at
        bits = shift = 0
        while data[at] > 127:
            bits, shift, at = bits | (data[at] & 127) << shift, shift + 7, at + 1
        bits, at = bits | data[at] << shift, at + 1
        return (bits >> 1) ^ -(bits & 1)

    def part() -> bytes | None:
        nonlocal at
        size = number()
        at += max(size, 0)
        return None if size < 0 else data[at - size : at]

    pairs = [((part() or b"").decode(errors="surrogateescape"), part()) for _ in range(number())]
    return pairs or None


def _varint(number: int) -> bytes:
    bits, data = (number << 1) ^ (number >> 63), bytearray()
    while bits > 127:
        data.append(bits & 127 | 128)
        bits >>= 7
    return bytes([*data, bits])
