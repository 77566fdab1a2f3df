"""What becomes of bad records outside a worker."""

import base64
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple, Protocol

from stream_scale.errors import DataError
from stream_scale.kafka.address import Address, is_address
from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Records
from stream_scale.kafka.writer import TopicWriter
from stream_scale.records.files.locations import creating

log = logging.getLogger(__name__)

_FEWEST_JUDGED = 1000
_LOGGED = 3
_LONGEST_LETTER = 990_000


class BadRecord(Protocol):
    @property
    def position(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def raw(self) -> bytes: ...


class Reject(NamedTuple):
    position: str
    reason: str
    raw: bytes


class Rejects:
    """Counts records, and stops the job when too many of them are bad."""

    def __init__(self, keep: Callable[[Sequence[BadRecord]], None], max_share: float) -> None:
        self._keep = keep
        self._max_share = max_share
        self._example = ""
        self.records = self.bad = 0

    def add(self, records: int, rejected: Sequence[BadRecord]) -> None:
        """Count `records` more, and take the bad ones, whether counted now or before."""
        if rejected:
            self._keep(rejected)
            self._example = self._example or f"{rejected[0].position}: {rejected[0].reason}"
            for each in rejected[: max(_LOGGED - self.bad, 0)]:
                log.warning("bad record at %s: %s", each.position, each.reason)
        self.records += records
        self.bad += len(rejected)
        if self.records >= _FEWEST_JUDGED:
            self._judge()

    def judge_end(self) -> None:
        """A few records tell little of a share, unless all are bad."""
        if self.bad == self.records:
            self._judge()

    def _judge(self) -> None:
        if self.bad > self._max_share * self.records:
            raise DataError(
                f"{self.bad:,} of {self.records:,} records are bad, such as {self._example}. Check "
                "the format and the scalers, or pass --max-bad-share 1"
            )


@contextmanager
def rejecting(
    place: str | None, connection: Connection, *, max_share: float = 0.5, skip: bool = False
) -> Iterator[Rejects]:
    """Send bad records to a file or a topic. With no place, `skip` them or stop at the first."""
    with ExitStack() as stack:
        writers: list[TopicWriter] = []
        stream = None if not place or is_address(place) else stack.enter_context(creating(place))

        def keep(rejected: Sequence[BadRecord]) -> None:
            if stream is not None:
                _write_file(stream, rejected)
            elif place:
                if not writers:  # The topic is made only when it is needed.
                    writers.append(
                        stack.enter_context(TopicWriter(Address.parse(place), connection))
                    )
                writers[0].write(_letters(rejected))
            elif not skip:
                raise DataError(f"{rejected[0].position}: {rejected[0].reason}")

        rejects = Rejects(keep, max_share)
        yield rejects
    if rejects.bad:
        fate = f"went to {place}" if place else "were left out"
        log.warning("%s of %s records were bad and %s", rejects.bad, rejects.records, fate)


def _write_file(stream: BinaryIO, rejected: Sequence[BadRecord]) -> None:
    for each in rejected:
        letter = {"position": each.position, "reason": each.reason}
        try:
            letter["record"] = each.raw.decode()
        except UnicodeDecodeError:
            letter["record_base64"] = base64.b64encode(each.raw).decode()
        stream.write(json.dumps(letter).encode() + b"\n")


def _letters(rejected: Sequence[BadRecord]) -> Records:
    """A record that is too large for a topic is cut short. Its position leads to all of it."""
    headers = [
        [
            ("stream-scale-reason", each.reason[:1000].encode(errors="backslashreplace")),
            ("stream-scale-position", each.position.encode(errors="backslashreplace")),
        ]
        for each in rejected
    ]
    values = [each.raw[:_LONGEST_LETTER] for each in rejected]
    return Records([None] * len(values), values, [0] * len(values), headers)
