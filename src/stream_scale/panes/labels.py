"""Tables with a row for each value of a field: its categories, and its segments."""

import zlib
from collections.abc import Collection, Hashable, Sequence
from typing import Self

from stream_scale.panes.levels import Rung
from stream_scale.panes.pieces import Coded, Piece
from stream_scale.panes.table import PaneTable

MOST_CATEGORIES, BUCKETS = 512, 64
SEGMENT_CELLS = 4096  # Segments times features.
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
    """Sums every feature for each of the first `most` keys. A merge keeps the largest.

    Features that come late can outgrow the room that the first records suggested. The segments are
    then given up, and `most` is -1.
    """

    def __init__(self, ladder: Sequence[Rung], most: int = 0) -> None:
        self.table = PaneTable(ladder)
        self.most = most

    def add(self, piece: Piece, coded: Coded) -> None:
        table = self.table
        room = self.most - len(table.keys)
        if room > 0 and any(key and key not in table.keys for key in coded.keys):
            new = [key for key in coded.in_order() if key and key not in table.keys]
            self.admit(new[:room], ())
        self.table.add(piece, coded)

    def admit(self, keys: Sequence[str], columns: Collection[Hashable]) -> None:
        table = self.table
        if (len(table.keys) + len(keys)) * len({*table.columns, *columns}) > 2 * SEGMENT_CELLS:
            self.give_up()
        if self.most >= 0:
            table.admit(keys, columns)

    def give_up(self) -> None:
        self.table, self.most = PaneTable(self.table.ladder), -1

    def merge(self, other: Self) -> None:
        if min(self.most, other.most) < 0:
            self.give_up()
            return
        columns = self.table.columns | other.table.columns
        self.most = min(max(self.most, other.most), 2 * SEGMENT_CELLS // max(len(columns), 1))
        sizes = dict.fromkeys([*self.table.keys, *other.table.keys], 0.0)
        for table in (self.table, other.table):
            for key, row in table.keys.items():
                sizes[key] += table.whole[row, 0] + table.pending[row, 0]
        kept = sorted(sizes, key=lambda key: (-sizes[key], key))[: self.most]
        if not self.table.keys.keys() <= set(kept):
            self.table = self.table.arranged(kept, columns)
        self.table.admit(kept, columns)
        self.table.absorb(other.table)
