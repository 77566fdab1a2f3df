"""The lengths of pane that are kept, and which panes of each length."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stream_scale.panes.runs import rank_of

Floats = NDArray[np.float64]

HOUR, DAY, WEEK = 3600, 86_400, 604_800
_FULL_SIZE = 16  # Up to so many cells in a pane, a level keeps its `most` panes.


@dataclass(frozen=True)
class Rung:
    """A length in seconds or in records. Panes are sampled in runs of `block`."""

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
    """The panes of one length, by their number: the time or the count over that length.

    Each pane has a rank from 0 to 1, which follows from its number, and is kept if that is below
    `share`. The share is halved when there are too many. So partitions keep the same panes of time.
    """

    rung: Rung
    share: float = 1.0
    panes: dict[int, Floats] = field(default_factory=dict)

    def thin(self, cells: float) -> None:
        """Drop panes until they fit. The more `cells` each has, the fewer are kept."""
        most = max(int(self.rung.most * _FULL_SIZE / max(cells, _FULL_SIZE)), self.rung.fewest)
        while len(self.panes) > most:
            self.keep_share(self.share / 2)

    def keep_share(self, share: float) -> None:
        # A merge renumbers the panes by count, so their ranks may lie anywhere.
        block, before = self.rung.block, self.share
        self.panes = {
            n: pane for n, pane in self.panes.items() if rank_of(n // block) % before < share
        }
        self.share = share

    def stacked(self) -> tuple[NDArray[np.int64], Floats]:
        """The panes' numbers in order, and a copy of the panes as one array."""
        numbers = sorted(self.panes)
        return np.array(numbers, np.int64), np.array([self.panes[n] for n in numbers])
