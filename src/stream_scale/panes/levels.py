"""The lengths of pane that are kept, and which panes of each length."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.panes.sampling import halved, survive

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

HOUR, DAY, WEEK = 3600, 86_400, 604_800
_AHEAD = 1 << 18  # Numbers that a level makes room for at once.


@dataclass(frozen=True)
class Rung:
    """A length in seconds or in records. Panes are sampled in runs of `block`.

    Up to `most` small panes are kept. The more cells they have, the nearer that comes to `fewest`.
    """

    by_time: bool
    length: int
    most: int
    fewest: int = 48
    block: int = 1


LADDER = (
    Rung(True, 1, 96),
    Rung(True, 10, 128),
    Rung(True, 60, 256),
    Rung(True, 300, 512),
    Rung(True, 900, 384),
    Rung(True, HOUR, 2400, fewest=384, block=24),
    Rung(True, 6 * HOUR, 512, fewest=96, block=4),
    Rung(True, DAY, 1024, fewest=128, block=7),
    Rung(True, WEEK, 256),
    Rung(False, 10, 96),
    Rung(False, 30, 96),
    Rung(False, 100, 192),
    *(Rung(False, 500 * 4**power, 256, fewest=96) for power in range(12)),
)


@dataclass
class Level:
    """The panes of one length. A pane's number is the time or the count over that length.

    `places` says where in `room` each number's pane lies. If there are too many, half go.
    """

    rung: Rung
    room: Floats
    halvings: int = 0
    places: dict[int, int] = field(default_factory=dict)

    @property
    def numbers(self) -> Numbers:
        """In the order of `panes`."""
        return np.fromiter(self.places, np.int64, len(self.places))

    @property
    def panes(self) -> Floats:
        return self.room[: len(self.places)]

    def hold(self, numbers: Numbers, room: Floats) -> None:
        self.places, self.room = dict(zip(numbers.tolist(), range(len(numbers)), strict=True)), room

    def keeps(self, numbers: Numbers, since: int = 0) -> Mask:
        """Which of these would have come through its halvings, `since` so many of them."""
        kept: Mask = survive(numbers // self.rung.block, since, self.halvings)
        return kept

    def halve(self) -> None:
        """Into new room, since the old may be needed to undo a change."""
        self.places, self.room = halved(self.places, self.room, self.rung.block, self.halvings)
        self.halvings += 1

    def make_room(self) -> None:
        """For another pane at least. What lies beyond `panes` is not cleared."""
        count, shape = len(self.places), self.room.shape[1:]
        # Memory costs nothing until it is touched, and growing step by step would touch it twice.
        ahead = _AHEAD // math.prod(shape) if count > 2 else 2
        size = max(min(max(2 * count, ahead), self.rung.most), count) + 1
        panes, self.room = self.panes, np.empty((size, *shape))
        self.room[:count] = panes

    def places_for(self, numbers: Numbers) -> list[int]:
        """A new number gets an empty pane."""
        before, places = len(self.places), self.places
        found = [places.setdefault(number, len(places)) for number in numbers.tolist()]
        if len(places) > before:
            self.room = np.pad(self.room[:before], [(0, len(places) - before), (0, 0), (0, 0)])
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"room": self.panes}
