"""Whether a group's stored state fits the worker that is to go on from it."""

import json
from collections.abc import Mapping

from stream_scale.kafka.bookmarks import Bookmark
from stream_scale.kafka.errors import ANEW, StateError
from stream_scale.kafka.intake import SourceTopic
from stream_scale.kafka.state.checkpoint import Head
from stream_scale.kafka.topics import ids_differ

_SHOWN = 500


def check_topic_id(group: str, origin: SourceTopic, head: Head) -> None:
    if ids_differ(head.topic_id, origin.id):
        raise StateError(
            f"group {group} learned from a topic with id {head.topic_id}, and {origin.topic} has "
            f"id {origin.id}: it was recreated, or is another topic. {_way_out(group)}"
        )


def check_settings(group: str, then: Mapping[str, object], now: Mapping[str, object]) -> None:
    if changes := [_change(name, then[name], now[name]) for name in now if then[name] != now[name]]:
        raise StateError(
            f"group {group} has learned with other settings: {'; '.join(changes)}. "
            f"Go back to those, or change groups. {_way_out(group)}"
        )


def written_up_to(head: Head | None, bookmark: Bookmark | None) -> int | None:
    """The offset that a partition's output has reached, by the job's own notes."""
    return max((note.next_offset for note in (head, bookmark) if note), default=None)


def check_offset(
    group: str, place: str, committed: int | None, head: Head | None, bookmark: Bookmark | None
) -> None:
    if head is None and committed is not None and not (bookmark and bookmark.is_start):
        raise StateError(
            f"group {group} is at offset {committed} of {place}, but has no state for it: the "
            f"state was deleted, the offsets were set by hand, or the group ran without learning. "
            f"Run with a new --group. {ANEW}"
        )
    if committed != (written := written_up_to(head, bookmark)):
        offset = "no offset" if committed is None else f"offset {committed}"
        raise StateError(
            f"group {group} has {offset} for {place}, but has learned up to offset {written}: its "
            "offsets were moved or have expired. To go on, stop all workers and run stream-scale "
            f"reset SOURCE --group {group}, which first says whether records would come twice"
        )


def _way_out(group: str) -> str:
    return (
        "A new --group learns anew; to keep what this one has learned, "
        f"run stream-scale freeze --group {group} and start from that --snapshot. {ANEW}"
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
