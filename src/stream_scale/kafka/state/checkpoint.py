"""What a learning worker stores for each partition. docs/exactly-once.md has the format."""

import hashlib
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import msgspec

from stream_scale import Profile, Scaler, Snapshot
from stream_scale.kafka import versioned
from stream_scale.panes.parts import HISTORY_PART
from stream_scale.records import scale
from stream_scale.records.batch import Decoded
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts

FORMAT = 2
_LONGEST_NAME = 200


class Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    """What must stay the same for a group to go on, besides its scaler's parameters."""

    command: str
    warm_start: str | None
    time_field: str | None
    watch: tuple[str | int, ...] = ()
    segment: tuple[tuple[str | int, ...], ...] = ()


class Head(msgspec.Struct, frozen=True):
    """The record that closes each checkpoint."""

    format: int
    topic_id: str
    next_offset: int
    settings: Settings

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return versioned.decode(data, cls, FORMAT, "the head of the group's state")


@dataclass
class Learned:
    """One partition's learners.

    `scaler` scales the output. After a warm start, `own` learns the same records without it, since
    a merge of all partitions must count the warm start once. `profile` is a fit's drift reference.
    """

    scaler: Scaler
    own: Scaler | None = None
    profile: Profile | None = None
    saved: bool = False

    def __post_init__(self) -> None:
        roles = {"scaler": self.scaler, "own": self.own, "profile": self.profile}
        self._checkpointers = {
            role: Checkpointer(learner, saved=self.saved)
            for role, learner in roles.items()
            if learner is not None
        }

    @classmethod
    def new(cls, start: Scaler | Snapshot, profile: Profile | None) -> Self:
        scaler = start.restore() if isinstance(start, Snapshot) else start.clone()
        own = scaler.clone() if isinstance(start, Snapshot) else None
        return cls(scaler, own, deepcopy(profile))

    @classmethod
    def restore(cls, parts: Mapping[str, bytes]) -> Self:
        by_role: dict[str, dict[str, bytes]] = {}
        for name, data in parts.items():
            role, _, part = name.partition("/")
            by_role.setdefault(role, {})[part] = data
        learners = {role: restore_parts(own) for role, own in by_role.items()}
        if "profile" in learners and HISTORY_PART not in by_role["profile"]:
            # Format 1 has no history. One starts now, with the groups as its segments.
            learners["profile"].adopt(Profile.like(learners["scaler"]).history)
        return cls(**learners, saved=True)

    def learn(self, batch: Decoded, *, emit: bool) -> None:
        others = [learner for learner in (self.own, self.profile) if learner is not None]
        if self.profile is not None:
            self.profile.note_fields(batch.fields)
        scale.learn(batch, self.scaler, others, emit=emit)

    def changes(self) -> dict[str, bytes | None]:
        """The parts that have changed since the last call."""
        return {
            f"{role}/{_short(part)}": data
            for role, checkpointer in self._checkpointers.items()
            for part, data in checkpointer.changes().items()
        }


def _short(part: str) -> str:
    """A group's part is named by its key, which is the user's data and may be of any length."""
    return part if len(part) <= _LONGEST_NAME else hashlib.sha256(part.encode()).hexdigest()
