"""Sending a job's dead letters through again, exactly once."""

import logging
import threading
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.group import Group
from stream_scale.kafka.intake import Intake, SourceTopic
from stream_scale.kafka.observer import Observer
from stream_scale.kafka.operations.job import NamedJob
from stream_scale.kafka.reader import POLL_SECONDS, held_spans, read_spans
from stream_scale.kafka.signals import stop_on_signals
from stream_scale.kafka.topic_rules import TopicRules
from stream_scale.kafka.topics import ensure_like
from stream_scale.kafka.worker.run import check_topics
from stream_scale.records.bad_records import HEADER_PREFIX
from stream_scale.records.batch import Messages
from stream_scale.records.headers import relabel, unpack_headers

log = logging.getLogger(__name__)

_POLL_LIMIT = 500
_FACTS = ("position", "reason", "topic", "partition", "offset", "timestamp", "truncated")
_OUR_HEADERS = frozenset(HEADER_PREFIX + fact for fact in _FACTS)


@dataclass(frozen=True)
class Replayed:
    """`kept` letters could not be sent, and wait at the end of their topic for another replay."""

    sent: int = 0
    kept: int = 0


def replay(job: NamedJob, to: str | None = None, stop: threading.Event | None = None) -> Replayed:
    """Write the letters that wait now to the job's source, or `to` another topic, as they came."""
    target = job.source.sibling(to or job.source.topic)
    with stop_on_signals(stop) as stopping, job.open() as client:
        check_topics(client, job.connection, {"dead letters": job.dead_letters, "target": target})
        origin = SourceTopic(client, job.dead_letters.topic, until_end=True, allow_gaps=True)
        if to is None and TopicRules(client.config(target.topic)).is_compacted:
            raise ConfigError(
                f"topic {target.topic} is compacted, so an old record would replace the newer one "
                "of its key: name a topic with --to"
            )
        group = Group(origin, job.replay_group, job.connection, Observer(), stopping)
        run = _Replay(group, job.source.topic, target.topic)
        group.run(run.take_turn)
        return run.totals


class _Replay:
    def __init__(self, group: Group, source: str, target: str) -> None:
        self._group, self._client, self.totals = group, group.origin.client, Replayed()
        self._source, self._target = source, target
        self._partitions = ensure_like(self._client, target, source).partitions
        self._rules = TopicRules(self._client.config(target))

    def take_turn(self) -> None:
        group, origin = self._group, self._group.origin
        if not (partitions := group.join()):
            return  # Another replay has them.
        limit = min(self._rules.limit, TopicRules(self._client.config(origin.topic)).limit)
        group.open(partitions, [], limit)
        with group.offsets(partitions) as committed:
            intake = Intake(origin, group.member, origin.starts(committed))
        done = dict(intake.starts)
        while not (intake.is_done() or group.stop.is_set()):
            batches = intake.poll(_POLL_LIMIT, POLL_SECONDS)
            group.check_assignment()
            if not batches:
                intake.look()
            if moved := {p: at for p, at in intake.positions().items() if at > done[p]}:
                outgoing = [each for batch in batches for each in self._route(batch)]
                group.commit(outgoing, moved)()
                done |= moved
                kept = sum(len(each.records) for each in outgoing if each.topic == origin.topic)
                sent = sum(len(each.records) for each in outgoing) - kept
                self.totals = Replayed(self.totals.sent + sent, self.totals.kept + kept)

    def _route(self, letters: Messages) -> list[Outgoing]:
        """Letters from another source are passed over: several jobs can share one topic."""
        originals, kept = defaultdict(list), []
        for row, headers in enumerate(unpack_headers(letters.headers)):
            facts = {
                name.removeprefix(HEADER_PREFIX): value or b""
                for name, value in headers or ()
                if name in _OUR_HEADERS
            }
            if facts.get("topic") != self._source.encode():
                continue
            try:
                partition, original = int(facts["partition"]), self._original(letters, row, facts)
            except (LookupError, ValueError) as cause:
                log.warning("%s stays a dead letter: %s", letters.position(row), cause)
                kept.append(row)
            else:
                originals[partition % self._partitions].append(original)
        outgoing = [
            Outgoing(self._target, p, Messages.concatenate(rows)) for p, rows in originals.items()
        ]
        if kept:
            again = replace(letters.take(np.array(kept)), timestamps=np.zeros(len(kept), np.int64))
            outgoing.append(Outgoing(letters.source, letters.partition, again))
        return outgoing

    def _original(self, letters: Messages, row: int, facts: dict[str, bytes]) -> Messages:
        letter = letters.take(slice(row, row + 1))
        if "truncated" in facts:
            original = self._from_source(int(facts["partition"]), int(facts["offset"]))
        else:
            headers = relabel(letter.headers, _OUR_HEADERS, [])
            original = replace(
                letter, headers=headers, timestamps=np.array([int(facts["timestamp"])])
            )
        causes = list(self._rules.refusals(original).values())
        if original.keys.size + original.values.size + original.headers.size > self._rules.limit:
            causes.append(f"takes only {self._rules.limit} bytes")
        if causes:
            raise LookupError(f"topic {self._target} {causes[0]}")
        return original

    def _from_source(self, partition: int, offset: int) -> Messages:
        client, source = self._client, self._source
        if offset in held_spans(client, source, [partition], "stable")[partition]:
            for original in list(
                read_spans(client, source, {partition: range(offset, offset + 1)})
            ):
                return original
        raise LookupError(f"it was truncated, and topic {source} no longer has the whole record")
