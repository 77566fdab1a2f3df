"""Mending a stopped job's offsets from its own notes, or removing the job."""

from collections.abc import Callable

from stream_scale.errors import counted
from stream_scale.kafka.address import is_topic_name
from stream_scale.kafka.bookmarks import Bookmarks, bookmark_topic_name
from stream_scale.kafka.clients.protocol import Client
from stream_scale.kafka.errors import ANEW, KafkaError, StateError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.operations.job import NamedJob
from stream_scale.kafka.reader import held_spans
from stream_scale.kafka.state.fitness import check_topic_id, written_up_to

Confirm = Callable[[list[str]], object]  # Hears what is about to happen, and raises to stop it.


def mend(job: NamedJob, confirm: Confirm) -> int:
    """Put each partition's offset where the job's output ends. Returns how many were moved."""
    with job.open() as client:
        _require_stopped(client, job.group)
        origin, heads = SourceTopic(client, job.source.topic), job.heads(client)
        partitions, committed = origin.check(), client.committed(job.group, origin.topic)
        for head in heads.values():
            check_topic_id(job.group, origin, head)
        bookmarks = Bookmarks(origin, job.group).read(partitions)
        if not (committed or heads or bookmarks):
            raise KafkaError(
                f"group {job.group} has never read {origin.topic}: check the sink and --group"
            )
        targets, lines = {}, []
        for p, held in held_spans(client, origin.topic, partitions).items():
            now, target = committed.get(p), written_up_to(heads.get(p), bookmarks.get(p))
            if target is None:
                target = now
            if target is None:
                continue
            effect = _effect(now, target)
            if target > held.stop:
                if p in heads:
                    raise StateError(
                        f"{origin.topic}:{p} ends at {held.stop}, before what group {job.group} "
                        f"has learned. Remove the job with --remove, or use a new --group. {ANEW}"
                    )
                target = held.start
                effect = "The topic was truncated, so records that it has kept are written twice."
            if target != now:
                targets[p] = target
                start = "no offset" if now is None else f"offset {now}"
                lines.append(f"Partition {p} goes from {start} to {target}. {effect}")
        if targets:
            confirm([f"This moves the offsets of group {job.group} in {origin.topic}.", *lines])
            client.set_offsets(job.group, origin.topic, targets)
        return len(targets)


def remove(job: NamedJob, confirm: Confirm) -> None:
    """Delete the group and what it has stored. Its output stays, and so do its dead letters."""
    with job.open() as client:
        _require_stopped(client, job.group)
        # The replay group stays with the dead letters, or they would be replayed twice.
        names = filter(is_topic_name, (job.state_topic, bookmark_topic_name(job.group)))
        topics = [name for name in names if client.describe(name)]
        if not (topics or client.committed(job.group, job.source.topic)):
            raise KafkaError(f"there is no job with group {job.group}: check the sink and --group")
        learned = "What it has learned is lost, unless you run stream-scale freeze first."
        confirm(
            [
                f"This deletes group {job.group}{''.join(f' and topic {t}' for t in topics)}.",
                *[learned] * (job.state_topic in topics),
                f"The sink and the dead letters stay. {ANEW}.",
            ]
        )
        _require_stopped(client, job.group)
        # With the offsets left and the rest gone, an interrupted removal repeats nothing.
        for topic in topics:
            client.delete(topic)
        client.delete_group(job.group)


def _effect(now: int | None, target: int) -> str:
    if now is None or now < target:
        return "The job has written everything before that."
    return (
        f"The job has no note of writing the {counted(now - target, 'offset')} between; if another "
        "program or an earlier release did, the sink gets those records twice."
    )


def _require_stopped(client: Client, group: str) -> None:
    if members := client.members(group):
        hosts = ", ".join(sorted({member.host for member in members}))
        raise KafkaError(f"group {group} is running, on {hosts}: stop all its members first")
