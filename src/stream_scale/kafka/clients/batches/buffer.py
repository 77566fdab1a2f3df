"""What a reader has fetched and not yet delivered."""

from collections import deque
from collections.abc import Collection

from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.batches.walker import RecordWalker
from stream_scale.kafka.errors import TransientError
from stream_scale.records.batch import Messages


class FetchBuffer:
    """Gives records in the order of their fetches. `positions` are those after what it gave."""

    def __init__(self) -> None:
        self.positions: dict[int, int] = {}
        self._expected: dict[int, int] = {}
        self._walkers: deque[tuple[int, RecordWalker]] = deque()

    def __bool__(self) -> bool:
        return bool(self._walkers)

    def start(self, partition: int, offset: int) -> None:
        self.drop([partition])
        self.positions[partition] = self._expected[partition] = offset

    def drop(self, partitions: Collection[int]) -> None:
        self._walkers = deque(each for each in self._walkers if each[0] not in partitions)

    def add(self, fetch: Fetch) -> None:
        if fetch.offset != self._expected.get(fetch.partition):
            raise TransientError(f"the client lost its place in partition {fetch.partition}")
        self._expected[fetch.partition] = fetch.next_offset
        self._walkers.append((fetch.partition, RecordWalker(fetch)))

    def take(self, limit: int, size: int) -> list[Messages]:
        """At most `limit` records, and no more once they have `size` bytes. No piece is empty."""
        pieces = []
        while self._walkers and limit > 0 and size > 0:
            partition, walker = self._walkers[0]
            if piece := walker.take(limit, size):
                pieces.append(piece)
                limit, size = limit - len(piece), size - len(piece.values.data)
            self.positions[partition] = walker.position
            if not walker:
                self._walkers.popleft()
        return pieces
