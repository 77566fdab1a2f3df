"""A stack of blurred panes as compact text. docs/snapshots.md describes the format."""

import base64
import zlib

import numpy as np

from stream_scale.panes.figures import cells_in
from stream_scale.panes.levels import Floats, Numbers

_LARGEST_COUNT = 2**53


def pack(numbers: Numbers, panes: Floats) -> str:
    """Each kind of figure is one array, and a cell without figures is left out of those."""
    cells = cells_in(panes)
    figures = np.moveaxis(cells, 0, -1)[cells[0] > 0].T[1:7]
    arrays = [np.diff(numbers, prepend=0), panes[..., 0], cells[0], cells[-1], *figures]
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    data = b"".join(packer.compress(_planes(each)) for each in arrays) + packer.flush()
    return base64.b64encode(data).decode()


def unpack(text: str, panes: Floats) -> Numbers:
    """Fill empty panes from what `pack` gave, and return their numbers."""
    unpacker, cells = zlib.decompressobj(), cells_in(panes)
    try:
        packed = base64.b64decode(text, validate=True)
        data = memoryview(unpacker.decompress(packed, 8 * (panes.size + len(panes)) + 11))
    except zlib.error as error:
        raise ValueError(error) from None

    def array(*shape: int) -> Floats:
        nonlocal data
        doubles = np.zeros((*shape, 8), np.uint8)
        planes = doubles.reshape(-1, 8).T[8 - min(data[0], 8) :]
        planes[...] = np.frombuffer(data[1 : 1 + planes.size], np.uint8).reshape(planes.shape)
        data = data[1 + planes.size :]
        return doubles.view("<f8")[..., 0]

    steps, panes[..., 0] = array(len(panes)), array(*panes.shape[:-1])
    cells[0], cells[-1] = array(*cells[0].shape), array(*cells[0].shape)
    for counts in (np.abs(steps), np.nan_to_num(panes[..., 0]), cells[0], cells[-1]):
        if not np.all((counts >= 0) & (counts < _LARGEST_COUNT)):
            raise ValueError("its history has a count that is none")
    known = cells[0] > 0
    cells[1:7, known] = [array(int(known.sum())) for _ in range(6)]
    if len(data) or not unpacker.eof:
        raise ValueError("an array of its history has the wrong size")
    return np.cumsum(steps.astype(np.int64))


def _planes(values: Floats) -> bytes:
    """The doubles' first bytes, then their second bytes and so on, which compress far better.

    Rounded figures leave the first few bytes 0 in all. One byte says how many others follow.
    """
    doubles = np.ascontiguousarray(values, "<f8").reshape(-1, 1)
    used = int(np.bitwise_or.reduce(doubles.view("<u8"), axis=None))
    count = len(used.to_bytes(8, "little").lstrip(b"\0"))
    return bytes([count]) + doubles.view(np.uint8).T[8 - count :].tobytes()
