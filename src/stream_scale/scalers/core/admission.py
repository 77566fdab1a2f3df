"""Whether a new key gets a group, once a scaler has as many as it may.

Dropping the least recently used group (LRU) is right when keys come and go. When one key too many
reports in turn, it drops every group just before its next record. The sign of that is a dropped key
that comes back. So a few of the keys that were turned away are remembered, and their return teaches
how long a silence is ordinary. A group is dropped only once it has been silent for longer.
"""

from __future__ import annotations

from typing import Any

import cython

from stream_scale.sketches.stored import finite, whole

if not cython.compiled:
    from stream_scale.sketches.journal import Journal


class Admission:
    """Times are counts of records. A witness is a key that was turned away, and its last record.

    The `n`th such key takes the place numbered by the trailing zeros of `n`. So there are few
    witnesses, and some of every age.
    """

    def __init__(self) -> None:
        self.patience, self.turned_away = 0.0, 0
        self.witnesses: dict[int, tuple[Any, int]] = {}

    def admits(
        self,
        key: Any,
        now: cython.longlong,
        oldest: Any,
        stamp: cython.longlong,
        groups: cython.longlong,
    ) -> cython.bint:
        """Whether `key` takes the place of the group `oldest`, which last learned at `stamp`."""
        admitted: cython.bint = now - stamp > self.patience
        if admitted:  # Groups do go away, so the patience wears off.
            self.patience -= self.patience / (groups + 8)
        for place, (witness, last) in self.witnesses.items():
            if witness == key:
                # The bound keeps one key that is back after a year from shutting out all others.
                self.patience = max(self.patience, min(2 * (now - last), 8 * (now - stamp)))
                del self.witnesses[place]
                break
        self.turned_away += 1
        lowest_bit: Any = self.turned_away & -self.turned_away
        place = lowest_bit.bit_length() - 1
        self.witnesses[place] = (oldest, stamp) if admitted else (key, now)
        return admitted

    def state(self) -> dict[str, Any]:
        witnesses = [
            [place, [key] if type(key) is str else list(key), last]
            for place, (key, last) in sorted(self.witnesses.items())
        ]
        return {"patience": self.patience, "turned_away": self.turned_away, "witnesses": witnesses}

    def load(self, state: Any) -> cython.void:
        self.patience, self.turned_away = finite(state["patience"], 0), whole(state["turned_away"])
        self.witnesses = {
            whole(place, 63): (stored_key(key), whole(last))
            for place, key, last in state["witnesses"]
        }

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.patience = journal.number(self.patience)
        self.turned_away = journal.count(self.turned_away)
        self.witnesses = journal.thing(self.witnesses).copy()
        return 0


def stored_key(parts: Any) -> Any:
    if type(parts) is not list or not parts or {type(part) for part in parts} != {str}:
        raise ValueError("a group's key must be a list of texts")
    return parts[0] if len(parts) == 1 else tuple(parts)
