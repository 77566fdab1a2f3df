"""A learner's state in named parts, so that a checkpoint rewrites only the groups that changed.

The part "scaler" holds the format version, the parameters and the overall bank. Each other part is
one group's bank. Banks are those of a snapshot, without their mappings. A profile's history has
parts of its own, whose names start with "history".
"""

from collections.abc import Mapping
from itertools import chain, takewhile
from typing import Any

import msgspec

from stream_scale.errors import SnapshotError
from stream_scale.panes.parts import HISTORY_PART, HistoryParts, is_own, restore_history
from stream_scale.scalers.base import Learner
from stream_scale.scalers.profile import Profile
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.storage import DAMAGE, save_bank

VERSION = 2
MAIN_PART = "scaler"


def part_name(key: Any) -> str:
    return "group:" + msgspec.json.encode(key).decode()


class Checkpointer:
    """Tracks one learner. `saved` says that its present state is already stored as parts."""

    def __init__(self, scaler: Learner, *, saved: bool = False) -> None:
        self._config, self._engine = scaler.config(), scaler._engine
        self._saved_at = scaler.records if saved else -1
        self._engine.evicted = set()
        self._profile = scaler if isinstance(scaler, Profile) else None
        history = self._profile.history if self._profile and saved else None
        self._history = HistoryParts(history)

    def changes(self) -> dict[str, bytes | None]:
        """Return the parts that changed since the last call, with None for a deleted one."""
        engine, groups = self._engine, self._engine.groups
        if engine.overall.records == self._saved_at:
            return {}
        parts: dict[str, bytes | None] = dict.fromkeys(sorted(map(part_name, engine.evicted or ())))
        for key in takewhile(lambda key: groups[key].stamp > self._saved_at, reversed(groups)):
            parts[part_name(key)] = msgspec.json.encode(save_bank(engine, key, mappings=False))
        overall = save_bank(engine, None, mappings=False)
        main = {"version": VERSION, "scaler": self._config, "overall": overall}
        parts[MAIN_PART] = msgspec.json.encode(main)
        if self._profile is not None:
            parts |= self._history.changes(self._profile.history)
        self._saved_at, engine.evicted = engine.overall.records, set()
        return parts


class Stamped(msgspec.Struct):
    stamp: int


def restore_parts(parts: Mapping[str, bytes]) -> Any:
    """Return the learner whose latest parts these are."""
    try:
        main = msgspec.json.decode(parts[MAIN_PART])
        if main["version"] > VERSION:
            raise ValueError(f"it has version {main['version']}; upgrade stream_scale")
        groups = [data for name, data in parts.items() if name != MAIN_PART and not is_own(name)]
        groups.sort(key=lambda data: msgspec.json.decode(data, type=Stamped).stamp)
        scaler = from_config(main["scaler"])
        scaler.load_banks(chain([main["overall"]], map(msgspec.json.decode, groups)))
        if HISTORY_PART in parts:
            scaler.adopt(restore_history(parts))
    except DAMAGE as error:
        raise SnapshotError(f"cannot read the saved state: {error!r}") from error
    return scaler
