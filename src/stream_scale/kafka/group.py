"""The life of a job in a consumer group, for workers and drift monitors alike.

A job runs in turns. A turn joins the group, fences earlier writers, reads the group's offsets and
goes on from them. Any rebalance or failure ends it, and the next one starts from the last commit.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from stream_scale.kafka.background import in_background
from stream_scale.kafka.bookmarks import Bookmarks
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Member, Outgoing
from stream_scale.kafka.commit import AtLeastOnceCommitter, Committer, Finish, transaction_seconds
from stream_scale.kafka.errors import StalledError, StateError, TransientError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.reader import POLL_SECONDS, await_markers
from stream_scale.kafka.topics import require
from stream_scale.kafka.turns import Interrupted, await_leaders, take_turns
from stream_scale.kafka.worker.options import Since

log = logging.getLogger(__name__)

JOIN_SECONDS = 10.0
CHECK_SECONDS = 2.0
_TRUSTED_SECONDS = 4.0
_LAST_TURNS_SECONDS = 12.0  # Time for a rebalance, even one that waits for a dead member.
_FENCED_AT_ONCE = 8


class Group:
    """One member of the group `name`. A turn calls `join`, `open` and `offsets`, in that order.

    A client's handle can lose its cluster for good. Only the member and the client's own
    connections outlive a turn. They are replaced when the member has stalled, or when failures
    or a lost broker have kept it from its work for a while.
    """

    def __init__(
        self,
        origin: SourceTopic,
        name: str,
        connection: Connection,
        observer: Observer,
        stop: threading.Event,
    ) -> None:
        self.origin, self.name, self.observer, self.stop = origin, name, observer, stop
        self.bookmarks = Bookmarks(origin, name)
        self._connection, self._commit_seconds = connection, transaction_seconds(connection)
        self._member: Member | None = None
        self._is_cut_off = False
        self._worked = time.monotonic()
        self._committer = Committer(origin.client, None)

    def run(
        self, turn: Callable[[], None], is_unfinished: Callable[[], bool] | None = None
    ) -> None:
        """If a stop has cut short a turn that `is_unfinished`, it gets a little more time."""

        def watched_turn() -> None:
            try:
                if self._is_cut_off:
                    self._is_cut_off = False
                    await_leaders(self.origin, self._connection, self.observer, self.stop)
                turn()
            except TransientError as error:
                if self._member and (self._was_held_up() or isinstance(error, StalledError)):
                    in_background(self._member.close)  # It may wait for a coordinator that hangs.
                    self._member, self._is_cut_off = None, True
                    self.origin.client.close()
                raise

        try:
            take_turns(watched_turn, self.observer, self.stop)
            if self._member and is_unfinished and is_unfinished():
                self.stop = threading.Event()
                timer = threading.Timer(_LAST_TURNS_SECONDS, self.stop.set)
                timer.daemon = True
                timer.start()
                take_turns(watched_turn, self.observer, self.stop)
        finally:
            self._committer.close()
            if self._member is not None:
                self._member.close()

    @property
    def member(self) -> Member:
        if self._member is None:
            self._member = self.origin.client.member(self.origin.topic, self.name)
            self._worked = time.monotonic()
        return self._member

    def join(self) -> list[int]:
        """Wait for an assignment, and return it with every partition paused."""
        self._committer.close()
        self._in_sync, member = self.origin.in_sync(), self.member
        # Giving up a join under way holds up the whole group, and a new member is seldom at fault.
        patience = JOIN_SECONDS * (1 if member.assignment().serial else 2)
        deadline = time.monotonic() + patience
        member.pause(member.assignment().partitions)
        member.poll(1, 0)
        while not (assignment := member.assignment()).settled:
            if self.stop.is_set():
                raise Interrupted
            if time.monotonic() >= deadline:
                raise StalledError(f"group {self.name} assigned nothing in {patience:g} s")
            member.poll(1, POLL_SECONDS)
        self._serial, self._membership = assignment.serial, member.membership()
        return sorted(assignment.partitions)

    def open(self, writers: Sequence[object], outputs: Sequence[str], batch_bytes: int) -> None:
        """Commit as the first of `writers`, which no other live member may be.

        A member that died in a commit holds up the readers of its `outputs` until the transaction
        times out. It was one of the writers that the live members now are, so they end it at once.
        """
        client, topic = self.origin.client, self.origin.topic
        self.bookmarks.prepare()
        self._committer, *others = (
            Committer(client, f"{self.name}.{topic}.{writer}", batch_bytes, self._commit_seconds)
            for writer in writers
        )
        try:
            self._committer.open()
        except TransientError:
            # Brokers can take 30 s to end a transaction, and a new member would have to wait too.
            self._worked = time.monotonic()
            raise
        written = [*outputs, *[self.bookmarks.topic] * self.bookmarks.are_kept]
        if others and any(await_markers(client, name)[1] for name in written):
            with ThreadPoolExecutor(_FENCED_AT_ONCE) as pool:
                list(pool.map(_fence, others))

    def open_without_transactions(self, batch_bytes: int) -> None:
        self.bookmarks.prepare()
        self._committer = AtLeastOnceCommitter(self.origin.client, self.member, batch_bytes)

    def commit(
        self, outgoing: Sequence[Outgoing], offsets: Mapping[int, int], *, is_start: bool = False
    ) -> Finish:
        """Begin to write the records and store the next offsets. Finish before the next poll."""
        records = [self.bookmarks.outgoing(offsets, is_start=is_start), *outgoing]
        return self._committer.start(
            [each for each in records if len(each.records)],
            self.origin.topic,
            offsets,
            self._membership,
        )

    def place_if_new(self, since: Since, *, leads: bool) -> None:
        """Start a new group there. One member places every partition, and the others wait."""
        partitions = self.origin.check()
        self.bookmarks.prepare()
        while {*self.member.committed(partitions).values()} == {None} and not self.bookmarks.read(
            partitions, self.keep_alive
        ):
            if leads:
                self.commit([], self.origin.offsets_since(since), is_start=True)()
                return
            self.keep_alive(POLL_SECONDS)

    def check_new(self, committed: Mapping[int, int | None], sink: str) -> None:
        """A group without offsets is new, or has lost them. Only bookmarks can tell which."""
        client, partitions = self.origin.client, self.origin.check()
        if {*committed.values()} != {None}:
            return
        # Our own members store offsets with their first output, so ask for those last.
        own = range(require(client, sink).partitions)
        is_used = client.offsets(sink, own, "earliest") != client.offsets(sink, own, "stable")
        if is_used and {*self.member.committed(partitions).values()} == {None}:
            doubt = f"group {self.name} has no offsets, and topic {sink} holds records already"
            if not self.bookmarks.are_kept:
                raise StateError(
                    f"{doubt}: the offsets may have expired. Say where to start with --since, or "
                    f"allow topic {self.bookmarks.topic} to start at the earliest offset"
                )
            log.warning("%s; it starts at the earliest offset of %s", doubt, self.origin.topic)

    @contextmanager
    def offsets(self, partitions: Collection[int]) -> Iterator[dict[int, int | None]]:
        """The group's next offsets. A misfit found in the block counts if they stood still."""
        committed = self.member.committed(partitions)
        missing = [partition for partition, offset in committed.items() if offset is None]
        ends = self.origin.client.offsets(self.origin.topic, missing, "latest")
        if marks := self.bookmarks.read([p for p in missing if ends[p]], self.keep_alive):
            log.warning(
                "group %s has lost its offsets; going on from those in %s",
                self.name,
                self.bookmarks.topic,
            )
            recalled = {partition: mark.next_offset for partition, mark in marks.items()}
            self._committer.commit([], self.origin.topic, recalled, self._membership)
            committed |= recalled
        try:
            yield committed
        except StateError:
            if self.member.committed(partitions) != committed:
                raise TransientError("a partition has moved to another member") from None
            raise

    def check_assignment(self) -> None:
        """Call after each poll of the member, before using what it brought."""
        self.observer.alive()
        # A commit can outlast a broker that hangs, and our handles would go on waiting for it.
        if self._was_held_up() and (lost := self._in_sync - self.origin.in_sync()):
            raise StalledError(f"broker {min(lost)} has dropped out")
        self._worked = time.monotonic()
        if self.member.assignment().serial != self._serial:
            raise Interrupted

    def keep_alive(self, timeout: float = 0) -> None:
        """Stay in the group while every partition is paused."""
        self.member.poll(1, timeout)
        self.check_assignment()
        if self.stop.is_set():
            raise Interrupted

    def _was_held_up(self) -> bool:
        return time.monotonic() - self._worked > _TRUSTED_SECONDS


def _fence(committer: Committer) -> None:
    with closing(committer):
        committer.open()
