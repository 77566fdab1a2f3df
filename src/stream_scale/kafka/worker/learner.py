"""A worker's task of learning, with a scaler for each partition and its state in Kafka."""

import json
from collections.abc import Mapping, Sequence

from msgspec.structs import asdict

from stream_scale import Scaler, Snapshot
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.errors import StateError
from stream_scale.kafka.group import Group
from stream_scale.kafka.intake import reset_command
from stream_scale.kafka.state.checkpoint import FORMAT, Head, Learned, Settings
from stream_scale.kafka.state.store import StateStore, state_topic_name
from stream_scale.kafka.topics import ensure_compacted, require
from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.codec import Codec
from stream_scale.records.scale import plan_for

_SHOWN = 500


class LearningTask:
    """See `tasks.Task`. `start` is an unlearned scaler, or a warm start."""

    def __init__(
        self, group: Group, start: Scaler | Snapshot, codec: Codec, *, emit: bool, interval: float
    ) -> None:
        self._client, self._source = group.origin.client, group.origin.topic
        self._group, self._keep_alive = group.name, group.keep_alive
        self._start = start
        self._emit = emit
        self._topic = state_topic_name(group.name)
        self.codec = codec
        self.commit_interval = interval
        first = start.restore() if isinstance(start, Snapshot) else start
        self._parameters, self._plan = first.config(), plan_for(first, codec.formats.time_field)
        self._settings = Settings(
            command="transform" if emit else "fit",
            warm_start=start.id if isinstance(start, Snapshot) else None,
            time_field=codec.formats.time_field,
        )
        self._learned: dict[int, Learned] = {}
        self._stores: dict[int, StateStore] = {}
        self._prepare_topic()

    def restore(self, committed: Mapping[int, int | None]) -> None:
        self._learned, self._stores = {}, {}
        self._prepare_topic()
        for partition, offset in committed.items():
            store = self._stores[partition] = StateStore(self._client, self._topic, partition)
            data, parts = store.load(self._keep_alive)
            head = None if data is None else Head.from_bytes(data)
            if head is None:
                learned = Learned.new(self._start, profiled=not self._emit)
            else:
                learned = Learned.restore(parts)
                self._check_head(head, learned)
            self._check_offset(partition, offset, head)
            self._learned[partition] = learned

    def process(self, batches: Sequence[Messages]) -> list[Decoded]:
        decoded = [self.codec.read(messages, self._plan) for messages in batches]
        for batch in decoded:
            self._learned[batch.partition].learn(batch, emit=self._emit)
        return decoded

    def checkpoint(self, offsets: Mapping[int, int]) -> list[Outgoing]:
        return [
            self._stores[partition].update(
                Head(FORMAT, self._topic_id, offset, self._settings).to_bytes(),
                self._learned[partition].changes(),
            )
            for partition, offset in offsets.items()
        ]

    def _prepare_topic(self) -> None:
        source = require(self._client, self._source)
        self._topic_id = source.id
        ensure_compacted(self._client, self._topic, source.partitions)

    def _check_head(self, head: Head, learned: Learned) -> None:
        if head.topic_id != self._topic_id:
            raise StateError(
                f"group {self._group} learned from a topic with id {head.topic_id}, and "
                f"{self._source} has id {self._topic_id}: it was recreated, or is another topic. "
                f"{self._way_out()}"
            )
        # The restored scaler has this release's defaults for parameters that were added since.
        then = {**asdict(head.settings), "scaler": learned.scaler.config()}
        now = {**asdict(self._settings), "scaler": self._parameters}
        if then != now:
            changes = "; ".join(
                _change(name, then[name], now[name]) for name in now if then[name] != now[name]
            )
            raise StateError(
                f"group {self._group} has learned with other settings: {changes}. "
                f"Go back to those, or change groups. {self._way_out()}"
            )

    def _check_offset(self, partition: int, committed: int | None, head: Head | None) -> None:
        if committed == (None if head is None else head.next_offset):
            return
        place = f"{self._source}:{partition}"
        if head is None:
            raise StateError(
                f"group {self._group} is at offset {committed} of {place}, but {self._topic} has "
                "no state for it: the state was deleted, the offsets were set by hand, or the "
                "group ran without learning. Run with a new --group"
            )
        offset = "no offset" if committed is None else f"offset {committed}"
        command = reset_command(
            self._group, self._source, partition, f"--to-offset {head.next_offset}"
        )
        raise StateError(
            f"group {self._group} has {offset} for {place}, but has learned up to offset "
            f"{head.next_offset}: its offsets were reset or have expired. To learn anew, run with "
            f"a new --group. To go on, stop all workers and run: {command}"
        )

    def _way_out(self) -> str:
        return (
            "A new --group learns anew; to keep what this one has learned, "
            f"run stream-scale freeze --group {self._group} and start from that --snapshot"
        )


def _change(name: str, then: object, now: object) -> str:
    """Say what differs, in the innermost table that holds a difference."""
    if name.endswith(".columns") and isinstance(then, list) and isinstance(now, list):
        then, now = dict(then), dict(now)
        if then == now:
            return f"{name} were in the order {json.dumps([*then])[:_SHOWN]}"
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
        key = next(key for key in now if then[key] != now[key])
        return _change(f"{name}.{key}", then[key], now[key])
    return f"{name} was {json.dumps(then)[:_SHOWN]}, and is now {json.dumps(now)[:_SHOWN]}"
