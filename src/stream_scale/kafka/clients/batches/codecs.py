"""The four codecs that a batch can be compressed with. Each inflates a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cython
import lz4.frame
import zstandard
from cramjam import DecompressionError, snappy
from isal import isal_zlib
from lz4.frame import decompress_chunk

from stream_scale.kafka.clients.protocol import CODECS, LARGEST_MESSAGE

GZIP, SNAPPY, LZ4, ZSTD = map(CODECS.index, ("gzip", "snappy", "lz4", "zstd"))
_GzipError: Any = isal_zlib.error  # Its stub has it as an instance.
CODEC_ERRORS = (_GzipError, DecompressionError, RuntimeError, zstandard.ZstdError, EOFError)

_GZIP_FRAMING = 31
_XERIAL_MAGIC, _XERIAL_HEADER = b"\x82SNAPPY\0", 16
_LZ4_LEVEL = -2  # A third less time than the usual 0, for a twentieth more bytes.
_LARGEST_PIECE = 1 << 18


def compress(codec: int, data: Any) -> Any:
    """At a quick level: digits hardly repeat, so the higher ones gain only a few percent."""
    if codec == GZIP:
        return isal_zlib.compress(data, 1, _GZIP_FRAMING)
    if codec == SNAPPY:
        import pyarrow as pa  # Its snappy compresses faster and tighter, but inflates slower.

        return pa.compress(data, "snappy", asbytes=True)
    if codec == LZ4:
        size = lz4.frame.BLOCKSIZE_MAX256KB  # Nearly twice as fast as the usual 64 KB.
        return lz4.frame.compress(data, _LZ4_LEVEL, size, block_linked=False, store_size=False)
    return zstandard.compress(data, 1)


@cython.final
@cython.cclass
class Inflater:
    """Inflates one batch after another. Its contexts cost more to make than a small batch."""

    _lz4: Any
    _zstd: Any

    def pieces(self, codec: int, data: Any) -> Iterator[bytes]:
        """What `data` inflates to. Raises one of `CODEC_ERRORS` if it is damaged."""
        size = min(8 * len(data) + 1024, _LARGEST_PIECE)
        if codec == GZIP:
            return _from_gzip(data, size)
        if codec == SNAPPY:
            return _from_snappy(data)
        if codec == LZ4:
            self._lz4 = self._lz4 or lz4.frame.create_decompression_context()
            return _from_lz4(self._lz4, data, size)
        self._zstd = self._zstd or zstandard.ZstdDecompressor()
        return _from_zstd(self._zstd, data, size)


def _from_gzip(data: Any, size: int) -> Iterator[bytes]:
    while data:
        member = isal_zlib.decompressobj(_GZIP_FRAMING)
        while not member.eof:
            piece = member.decompress(data, size)
            if not (piece or member.eof):
                raise EOFError
            yield piece
            data = member.unconsumed_tail
        data = member.unused_data


def _from_snappy(data: Any) -> Iterator[bytes]:
    """Java frames its blocks, as the xerial library does. librdkafka writes one bare block."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield _snappy_block(data)
        return
    at: cython.Py_ssize_t = _XERIAL_HEADER
    while at < len(data):
        end: cython.Py_ssize_t = at + 4 + int.from_bytes(data[at : at + 4], "big")
        if end > len(data):
            raise EOFError
        yield _snappy_block(data[at + 4 : end])
        at = end


@cython.cfunc
def _snappy_block(block: Any) -> bytes:
    # Three bytes of snappy stand for at most 64, so a block that claims more is damaged.
    if snappy.decompress_raw_len(block) > min(22 * len(block), 2 * LARGEST_MESSAGE):
        raise EOFError
    return bytes(snappy.decompress_raw(block))


def _from_lz4(context: Any, data: Any, size: int) -> Iterator[bytes]:
    while True:
        piece, used, ended = decompress_chunk(context, data, size)
        if not (piece or used or ended):
            raise EOFError
        yield piece
        if ended and used == len(data):
            return
        data = data[used:]


def _from_zstd(context: Any, data: Any, size: int) -> Iterator[bytes]:
    frames = context.stream_reader(data, read_across_frames=True)
    while piece := frames.read(size):
        yield piece
