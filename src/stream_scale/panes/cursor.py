"""Where the loop that adds records stands in one level of panes."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.string import memset

if not cython.compiled:
    from stream_scale.panes.sampling import floor, kept_beside
    from stream_scale.sketches.memory import doubles

NO_PANE = -(2**62)
NOWHERE, NO_TIME = NO_PANE, -1e15
_SMALL_PANE = 16  # In cells.


class Cursor:
    """`pane` is the open one, or null, for every time or count from `low` up to `high`."""

    number: cython.p_longlong  # That of the open pane, where the table keeps it between calls.
    kept: cython.longlong  # The last kept block that was looked for.
    earlier: cython.Py_ssize_t  # So many panes must be noted before they are written.
    room: Any
    pane: Any

    def start(self, table: Any, level: Any, number: cython.p_longlong) -> cython.void:
        self.level, self.number, self.size = level, number, table.whole.size
        rung = level.rung
        self.by_time, self.length, self.block = rung.by_time, rung.length, rung.block
        self._look()
        self.overwritten = table.overwritten
        self.earlier = 0 if self.overwritten is None else len(level.places)
        self.point_at(number[0])

    def locate(self, place: float) -> cython.longlong:
        """The number of the pane of a time or count, if it is kept. Note how far that holds."""
        number: cython.longlong = floor(place / self.length)
        self.low, self.high = number * self.length, (number + 1) * self.length
        # Leaving out the first pane by count spares every run the levels that it will never fill.
        if place == NO_TIME or not (self.by_time or number):
            return NOWHERE
        halvings: cython.Py_ssize_t = self.halvings
        block: cython.longlong = number if self.block == 1 else floor(number / self.block)
        if not halvings:
            return number
        if self.kept >> halvings != block >> halvings:
            self.kept = kept_beside(block, halvings)
        if block == self.kept:
            return number
        first: cython.longlong = block >> halvings << halvings
        if block > self.kept:
            first = self.kept + 1
            self.kept = kept_beside(((block >> halvings) + 1) << halvings, halvings)
        span: float = self.length * self.block
        self.low, self.high = max(first * span, NO_TIME + 1), self.kept * span
        return NOWHERE

    def add_pane(self, number: cython.longlong) -> cython.bint:
        """Make an empty pane unless it is there. Return whether there may now be too many."""
        places: dict[int, int] = self.level.places
        count: cython.Py_ssize_t = len(places)
        if number == NOWHERE or number in places:
            return False
        if count == self.capacity:
            self.level.make_room()
            self._look()
        memset(self.room + count * self.size, 0, 8 * self.size)
        places[number] = count
        return count >= cython.cast(cython.Py_ssize_t, self.level.rung.fewest)

    def point_at(self, number: cython.longlong) -> cython.void:
        place: cython.Py_ssize_t = -1
        if number != NOWHERE:
            place = cython.cast(dict, self.level.places).get(number, -1)
        self.number[0] = NOWHERE if place < 0 else number
        self.pane = cython.NULL if place < 0 else self.room + place * self.size
        if 0 <= place < self.earlier:
            address: int = cython.cast(cython.Py_ssize_t, self.pane)
            if address not in self.overwritten:
                pane = self.level.room[place]
                self.overwritten[address] = pane, pane.copy()

    def thin(self, cells: float) -> cython.void:
        """Drop panes until they fit. The more `cells` each has, the fewer are kept."""
        level = self.level
        most: float = max(level.rung.most * min(_SMALL_PANE / cells, 1), level.rung.fewest)
        while len(level.places) > most:
            level.halve()
            self._look()

    def _look(self) -> cython.void:
        room, self.earlier = self.level.room, 0
        self.halvings, self.capacity, self.kept = self.level.halvings, len(room), NOWHERE
        self.room = doubles(room) if self.capacity else cython.NULL
