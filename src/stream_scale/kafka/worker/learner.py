"""A worker's task of learning, with a scaler for each partition and its state in Kafka."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec.structs import asdict

from stream_scale import Profile, Scaler, Snapshot
from stream_scale.errors import ConfigError
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.group import Group
from stream_scale.kafka.reader import read_spans
from stream_scale.kafka.state import fitness
from stream_scale.kafka.state.budget import CheckpointBudget
from stream_scale.kafka.state.checkpoint import FORMAT, Head, Learned, Settings
from stream_scale.kafka.state.store import load_all, state_topic_name
from stream_scale.kafka.topic_rules import TopicRules
from stream_scale.kafka.topics import ensure_compacted
from stream_scale.kafka.worker.options import WorkerOptions
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.codec import Codec
from stream_scale.records.scale import plan_for

_FRAMING = 200  # What Kafka adds to a checkpoint: its batch's header, and a commit marker.


class LearningTask:
    """See `tasks.Task`. `start` is an unlearned scaler, or a warm start."""

    has_state = True

    def __init__(
        self,
        group: Group,
        start: Scaler | Snapshot,
        codec: Codec,
        options: WorkerOptions,
        *,
        emit: bool,
    ) -> None:
        if not isinstance(start, Snapshot) and start.features:
            raise ConfigError(
                "this scaler has learned already: to start from it, pass its snapshot"
            )
        self._group, self._origin, self._topic = group, group.origin, state_topic_name(group.name)
        self._start, self._emit = start, emit
        self.codec, self.commit_interval = codec, options.commit_interval
        first = start.restore() if isinstance(start, Snapshot) else start
        self._profile = Profile.like(first, watch=options.watch, segment=options.segment)
        self._parameters, plan = first.config(), plan_for(first, codec.formats.time_field)
        self._plan = plan if emit else replace(plan, watched=self._profile.selection.watched)
        self._settings = Settings(
            command="transform" if emit else "fit",
            warm_start=start.id if isinstance(start, Snapshot) else None,
            time_field=codec.formats.time_field,
            watch=self._profile.watch,
            segment=Profile(segment=options.segment).segment,
        )
        self._prepare_topic()
        if options.since is not None:
            group.bookmarks.prepare()
            if not group.bookmarks.are_kept:
                raise ConfigError(f"to learn from --since on, allow topic {group.bookmarks.topic}")

    def restore(self, committed: Mapping[int, int | None]) -> None:
        group, client, source = self._group, self._origin.client, self._origin.topic
        self._learned: dict[int, Learned] = {}
        self._prepare_topic()
        self._stores, heads = load_all(client, self._topic, committed, group.keep_alive), {}
        for partition, store in self._stores.items():
            data, parts = store.take()
            self._learned[partition] = (
                Learned.restore(parts)
                if parts
                else Learned.new(self._start, None if self._emit else self._profile)
            )
            if data is not None:
                heads[partition] = Head.from_bytes(data)
                self._check_head(heads[partition], self._learned[partition])
        saved = {p: heads[p].next_offset if p in heads else None for p in committed}
        doubtful = [p for p in committed if committed[p] != saved[p]]
        bookmarks = group.bookmarks.read(doubtful, group.keep_alive)
        for p in doubtful:
            place = f"{source}:{p}"
            fitness.check_offset(group.name, place, committed[p], heads.get(p), bookmarks.get(p))

        rules = TopicRules(client.config(source))
        # A checkpoint can trail only if the records stay, and a bookmark vouches for the offset.
        can_trail = group.bookmarks.are_kept and not rules.is_compacted
        retention = rules.retention / 1000 if can_trail else 0
        self._budget = CheckpointBudget(retention, self.commit_interval)
        self._next = {p: offset for p, offset in committed.items() if offset is not None}
        self._headless, self._saves_all = committed.keys() - heads.keys(), False
        self._firsts: dict[int, int] = {}
        self._unsaved = {p: time.monotonic() for p in doubtful if p in heads}
        self._catch_up({p: heads[p].next_offset for p in self._unsaved})

    def process(self, batches: Sequence[Messages]) -> Iterator[Decoded]:
        for messages in batches:
            self._firsts.setdefault(messages.partition, int(messages.offsets[0]))
            yield self._learn(messages)

    def overdue(self, input_bytes: int, *, closing: bool) -> Collection[int]:
        self._budget.earn(input_bytes)
        oldest = next(iter(self._unsaved.values()), time.monotonic())
        is_open = bool(self._unsaved or input_bytes)
        self._saves_all = closing or (is_open and self._budget.wants_all(oldest))
        return [*self._unsaved][: None if self._saves_all else int(self._budget.has_room(oldest))]

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        """Saves the partitions that have waited longest, as far as the budget goes."""
        self._next |= offsets
        for partition in offsets:
            self._unsaved.setdefault(partition, time.monotonic())
        outgoing = []
        for p in list(self._unsaved):
            if self._saves_all or self._budget.has_room(self._unsaved[p]):
                del self._unsaved[p]
                outgoing.append(self._save(p, self._next[p], self._learned[p].changes()))
            elif p in self._headless:  # A head without parts says where to learn from.
                outgoing.append(self._save(p, self._firsts.get(p, self._next[p]), {}))
        return outgoing

    def _save(self, partition: int, offset: int, parts: Mapping[str, bytes | None]) -> Outgoing:
        head = Head(FORMAT, self._origin.id, offset, self._settings)
        outgoing = self._stores[partition].update(head.to_bytes(), parts)
        self._budget.spend(outgoing.records.values.size + outgoing.records.keys.size + _FRAMING)
        self._headless.discard(partition)
        return outgoing

    def _learn(self, messages: Messages) -> Decoded:
        batch = self.codec.read(messages, self._plan)
        self._learned[messages.partition].learn(batch, emit=self._emit)
        return batch

    def _catch_up(self, saved: Mapping[int, int]) -> None:
        """Learn again what was committed after the checkpoints. Its output is there already."""
        origin = self._origin
        spans = {p: range(start, self._next[p]) for p, start in origin.starts(saved).items()}
        for messages in read_spans(origin.client, origin.topic, spans, self._group.keep_alive):
            self._learn(messages)

    def _prepare_topic(self) -> None:
        origin = self._origin
        ensure_compacted(origin.client, self._topic, len(origin.check(fresh=True)), origin.topic)

    def _check_head(self, head: Head, learned: Learned) -> None:
        fitness.check_topic_id(self._group.name, self._origin, head)
        # The restored scaler has this release's defaults for parameters that were added since.
        then = {**asdict(head.settings), "scaler": learned.scaler.config()}
        now = {**asdict(self._settings), "scaler": self._parameters}
        fitness.check_settings(self._group.name, then, now)
