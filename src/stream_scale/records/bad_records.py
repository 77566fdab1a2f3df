"""The one policy for bad records, and the one form of a dead letter."""

import base64
import json
import logging
import math
import time
from collections.abc import Iterator

import numpy as np

from stream_scale.errors import DataError, counted
from stream_scale.records.batch import NO_PARTITION, Decoded, Messages
from stream_scale.records.headers import Headers, pack_headers, unpack_headers

log = logging.getLogger(__name__)

HEADER_PREFIX = "stream-scale-"
LETTER_ROOM = 8000  # The most bytes that our headers add to a dead letter.
_LONGEST_FACT = 800
FEWEST_JUDGED = 1000
_REMEMBERED = 10_000
_LOGGED = 3
_QUIET_SECONDS = 10


class BadRecords:
    """Counts a job's records, and stops it when most are bad: that is seldom the records' fault.

    `fate` says what becomes of bad records, as in "go to raw.dlq". Without one, the first stops the
    job. An `endless` job is judged on its recent records, and any other on them all.
    """

    def __init__(self, fate: str | None, max_share: float, *, endless: bool = False) -> None:
        self.records = self.bad = 0
        self._fate, self._max_share = fate, max_share
        self._memory = _REMEMBERED if endless else math.inf
        self._judged = self._judged_bad = 0.0
        self._example = ""
        self._next_warning = 0.0

    def count(self, batch: Decoded, fewest: int = FEWEST_JUDGED) -> None:
        """Note a batch before any of it is written. Judge from `fewest` records on."""
        rows = bad_rows(batch) if batch.bad else []
        examples = [f"{batch.position(row)}: {batch.bad[row]}" for row in rows[:_LOGGED]]
        if examples:
            self._example = examples[0]
            if self._fate is None:
                raise DataError(self._example)
        fading = min(self._memory / max(self._judged, 1), 1)
        self._judged = self._judged * fading + len(batch)
        self._judged_bad = self._judged_bad * fading + len(rows)
        if self._judged >= fewest:
            self.judge()
        is_due = time.monotonic() >= self._next_warning
        for example in examples[: max(_LOGGED - self.bad, is_due)]:
            log.warning("bad records %s, such as %s", self._fate, example)
            self._next_warning = time.monotonic() + _QUIET_SECONDS
        self.records, self.bad = self.records + len(batch), self.bad + len(rows)

    def judge(self) -> None:
        """Raise if too many are bad. A job that reaches its end calls this, however few it read."""
        if self._judged_bad > self._max_share * self._judged:
            bad, records = round(self._judged_bad), counted(round(self._judged), "record")
            raise DataError(
                f"{bad:,} of {records} {'is' if bad == 1 else 'are'} bad, such as "
                f"{self._example}. Check the format and the scalers, or pass --max-bad-share 1"
            )


def bad_rows(batch: Decoded) -> list[int]:
    """The rows of the bad records, in the source's order."""
    rows = np.array(list(batch.bad), np.intp)
    return list(rows[np.argsort(batch.given(rows).offsets, kind="stable")].tolist())


def letters_as_lines(batch: Decoded) -> bytes:
    """A JSON object for each bad record."""
    lines = []
    for facts, _, value, _ in _letters(batch):
        try:
            facts["record"] = (value or b"").decode()
        except UnicodeDecodeError:
            facts["record_base64"] = base64.b64encode(value or b"").decode()
        lines.append(f"{json.dumps(facts)}\n")
    return "".join(lines).encode()


def letters_as_messages(batch: Decoded, limit: int) -> Messages:
    """Each bad record with its key, bytes and headers, and ours that say where and why.

    They get the present time: under their own, retention might delete them at once.
    """
    letters = []
    for facts, key, value, own in _letters(batch):
        ours = [_header(name, fact) for name, fact in facts.items()]
        headers = [*(own or ()), *ours]
        if len(key or b"") + len(value or b"") + pack_headers([headers]).size > limit:
            # Failing here would fail at every restart. The position still leads to the record.
            headers = [*ours, _header("truncated", len(value or b""))]
            key, value = None, (value or b"")[: max(limit - pack_headers([headers]).size, 0)]
        letters.append((key, value, headers))
    keys, values, all_headers = zip(*letters, strict=True)
    return Messages.of(values, keys=keys, headers=all_headers)


def _letters(
    batch: Decoded,
) -> Iterator[tuple[dict[str, object], bytes | None, bytes | None, Headers | None]]:
    rows = bad_rows(batch)
    given = batch.given(np.array(rows, np.intp))
    for at, headers in enumerate(unpack_headers(given.headers)):
        facts: dict[str, object] = {"position": batch.position(rows[at])}
        facts["reason"] = batch.bad[rows[at]]
        if given.partition != NO_PARTITION:
            facts |= {"topic": given.source, "partition": given.partition}
            facts |= {"offset": int(given.offsets[at]), "timestamp": int(given.timestamps[at])}
        yield facts, given.keys[at], given.values[at], headers


def _header(name: str, fact: object) -> tuple[str, bytes]:
    return HEADER_PREFIX + name, str(fact)[:_LONGEST_FACT].encode(errors="backslashreplace")
