"""Tables with a row for each value of a field: its categories, and its segments."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import Self

from stream_scale.panes.levels import Rung
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.panes.table import PaneTable

MOST_CATEGORIES, BUCKETS = 512, 64
_MOST_SEGMENTS, _SEGMENT_CELLS = 1024, 4096  # The cells are segments times features.
MISSING = ""


def bucket_of(key: str | None) -> str:
    """One of 64 groups of values, or the missing ones."""
    if not key:
        return MISSING
    mixed = zlib.crc32(key.encode(errors="replace")) * 0x9E3779B1 & 0xFFFFFFFF
    return str(mixed * BUCKETS >> 32)


class Categories:
    """Counts each value. Past 512 of them it is `hashed`, and counts 64 groups of values."""

    def __init__(self, ladder: Sequence[Rung]) -> None:
        self.table = PaneTable(ladder, [MISSING])
        self.hashed = False

    def add(self, piece: Piece, coded: Coded) -> None:
        table = self.table
        if not self.hashed and any(key and key not in table.keys for key in coded.keys):
            new = [key for key in coded.in_order() if key and key not in table.keys]
            if not table.levels:  # A window keeps the reference's names, and leaves the rest out.
                table.admit(new[: 2 * MOST_CATEGORIES - len(table.keys)])
            elif len(table.keys) + len(new) > MOST_CATEGORIES + 1:
                table = self._hash()
            else:
                table.admit(new)
        keys = map(bucket_of, coded.keys) if self.hashed else (k or MISSING for k in coded.keys)
        table.add(piece, Coded(coded.codes, list(keys)))

    def merge(self, other: Self) -> None:
        if other.hashed or len(self.table.keys | other.table.keys) > MOST_CATEGORIES + 1:
            self._hash()
        if self.hashed and not other.hashed:
            self.table.absorb(other.table, bucket_of)
        else:
            self.table.merge(other.table)

    def _hash(self) -> PaneTable:
        if not self.hashed:
            self.table = self.table.arranged([MISSING, *map(str, range(BUCKETS))], (), bucket_of)
            self.hashed = True
        return self.table


class Segments:
    """Sums every feature for each of the first keys that fit. A merge keeps the largest."""

    def __init__(self, ladder: Sequence[Rung]) -> None:
        self.table = PaneTable(ladder)

    def add(self, piece: Piece, coded: Coded) -> None:
        table = self.table
        room = _most_segments(table.columns) - len(table.keys) if table.levels else 0
        if room > 0 and any(key and key not in table.keys for key in coded.keys):
            table.admit([key for key in coded.in_order() if key and key not in table.keys][:room])
        table.add(piece, coded)

    def merge(self, other: Self) -> None:
        sizes: dict[str, float] = defaultdict(float)
        for table in (self.table, other.table):
            for key, row in table.keys.items():
                sizes[key] += table.whole[row, 0] + table.pending[row, 0]
        largest = sorted(sizes, key=lambda key: (-sizes[key], key))
        self.follow(self.table.columns | other.table.columns, largest)
        self.table.absorb(other.table)

    def follow(self, columns: Collection[Hashable], keys: Sequence[str] | None = None) -> None:
        """Sum these features from now on, for as many of the keys as they leave room for."""
        kept = [*(self.table.keys if keys is None else keys)][: _most_segments(columns)]
        if self.table.keys.keys() - kept:
            self.table = self.table.arranged(kept, columns)
        self.table.admit(kept, columns)


def _most_segments(columns: Collection[Hashable]) -> int:
    return min(max(_SEGMENT_CELLS // len(columns), 4), _MOST_SEGMENTS) if columns else 0
