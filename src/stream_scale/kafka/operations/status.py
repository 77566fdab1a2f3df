"""What the cluster knows of a job. Looking changes nothing, and joins no group."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from stream_scale.kafka.bookmarks import Bookmarks
from stream_scale.kafka.clients.protocol import Client, Peer
from stream_scale.kafka.errors import KafkaError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.operations.job import NamedJob
from stream_scale.kafka.reader import held_spans, read_backwards, read_spans
from stream_scale.kafka.state.checkpoint import Settings
from stream_scale.kafka.writer import SNAPSHOT_HEADER
from stream_scale.records.bad_records import HEADER_PREFIX
from stream_scale.records.headers import header_values

_MOST_REASONS = 5


@dataclass(frozen=True)
class PartitionStatus:
    """`offset` is the group's, or if that has expired, the job's own note of it."""

    partition: int
    offset: int | None
    end: int
    lag: int
    checkpoint: int | None


@dataclass(frozen=True)
class StateStatus:
    topic: str
    format: int
    settings: Settings


@dataclass(frozen=True)
class LetterStatus:
    """`waiting` counts those that were not replayed, and `reasons` has their commonest causes."""

    topic: str
    waiting: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class JobStatus:
    """`snapshot` is the id on the sink's newest record."""

    group: str
    source: str
    sink: str | None
    lag: int
    members: list[Peer]
    partitions: list[PartitionStatus]
    snapshot: str | None
    state: StateStatus | None
    dead_letters: LetterStatus


def status(job: NamedJob) -> JobStatus:
    with job.open() as client:
        origin, heads = SourceTopic(client, job.source.topic), job.heads(client)
        offsets, members = _offsets(origin, job.group), client.members(job.group)
        if not (offsets or members or heads):
            raise KafkaError(
                f"group {job.group} has no members and has never read {origin.topic}: "
                "check the sink and --group"
            )
        starts = client.offsets(origin.topic, origin.check(), "earliest") | offsets
        partitions = [
            PartitionStatus(
                *(p, offsets.get(p), end, max(end - starts[p], 0)),
                checkpoint=heads[p].next_offset if p in heads else None,
            )
            for p, end in sorted(client.offsets(origin.topic, starts, "stable").items())
        ]
        head = next(iter(heads.values()), None)
        return JobStatus(
            group=job.group,
            source=origin.topic,
            sink=job.sink.topic if job.sink else None,
            lag=sum(partition.lag for partition in partitions),
            members=members,
            partitions=partitions,
            snapshot=_newest_label(client, job.sink.topic) if job.sink else None,
            state=StateStatus(job.state_topic, head.format, head.settings) if head else None,
            dead_letters=_letters(client, job),
        )


def _offsets(origin: SourceTopic, group: str) -> dict[int, int]:
    committed = origin.client.committed(group, origin.topic)
    noted = Bookmarks(origin, group).read(origin.check() - committed.keys())
    return {p: bookmark.next_offset for p, bookmark in noted.items()} | committed


def _newest_label(client: Client, topic: str) -> str | None:
    found, labels = client.describe(topic), []
    for partition in range(found.partitions if found else 0):
        with closing(read_backwards(client, topic, partition, end="stable")) as batches:
            if batch := next(batches, None):
                label = header_values(batch.take(slice(1)).headers, SNAPSHOT_HEADER)[0]
                labels.append((int(batch.timestamps[0]), label or b""))
    return max(labels, default=(0, b""))[1].decode(errors="replace") or None


def _letters(client: Client, job: NamedJob) -> LetterStatus:
    topic, source = job.dead_letters.topic, job.source.topic.encode()
    reasons: Counter[bytes | None] = Counter()
    if client.describe(topic):
        letters = SourceTopic(client, topic)
        replayed = _offsets(letters, job.replay_group)
        held = held_spans(client, topic, letters.check(), "stable")
        spans = {p: range(max(replayed.get(p, 0), at.start), at.stop) for p, at in held.items()}
        for batch in read_spans(client, topic, spans):
            facts = (header_values(batch.headers, HEADER_PREFIX + n) for n in ("topic", "reason"))
            reasons.update(why for where, why in zip(*facts, strict=True) if where == source)
    common = {
        (why or b"").decode(errors="replace"): n for why, n in reasons.most_common(_MOST_REASONS)
    }
    return LetterStatus(topic, reasons.total(), common)
