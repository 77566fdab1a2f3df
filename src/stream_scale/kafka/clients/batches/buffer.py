"""What a reader has fetched and not yet delivered."""

from collections import deque
from collections.abc import Collection

from stream_scale.kafka.clients.batches.fetch import Fetch
from stream_scale.kafka.clients.batches.walker import RecordWalker
from stream_scale.kafka.errors import TransientError
from stream_scale.records.batch import Messages


class FetchBuffer:
    """Gives each partition's records in order. `positions` are those after what it gave."""

    def __init__(self) -> None:
        self.positions: dict[int, int] = {}
        self._expected: dict[int, int] = {}
        self._walkers: dict[int, deque[RecordWalker]] = {}

    def __bool__(self) -> bool:
        return bool(self._walkers)

    def start(self, partition: int, offset: int) -> None:
        self.drop([partition])
        self.positions[partition] = self._expected[partition] = offset

    def drop(self, partitions: Collection[int]) -> None:
        self._walkers = {p: own for p, own in self._walkers.items() if p not in partitions}

    def add(self, fetch: Fetch) -> None:
        if fetch.offset != self._expected.get(fetch.partition):
            raise TransientError(f"the client lost its place in partition {fetch.partition}")
        self._expected[fetch.partition] = fetch.next_offset
        self._walkers.setdefault(fetch.partition, deque()).append(RecordWalker(fetch))

    def take(self, limit: int, size: int) -> list[Messages]:
        """At most `limit` records, and no more once they have `size` bytes. No piece is empty.

        The partitions get equal shares, since a request to write takes one batch of each.
        """
        pieces = []
        while self._walkers and limit > 0 and size > 0:
            # The smallest go first, so that the others can have what they leave.
            turns = sorted(self._walkers.items(), key=lambda each: len(each[1][0]))
            for served, (partition, walkers) in enumerate(turns):
                shares = len(turns) - served
                if piece := walkers[0].take(-(-limit // shares), max(-(-size // shares), 0)):
                    pieces.append(piece)
                    limit, size = limit - len(piece), size - len(piece.values.data)
                self.positions[partition] = walkers[0].position
                if not walkers[0]:
                    walkers.popleft()
                if not walkers:
                    del self._walkers[partition]
        return pieces
