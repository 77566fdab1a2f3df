"""How often a learning worker saves its scalers.

A scaler can be thousands of times larger than the records that one commit adds to it. So a
checkpoint may trail the group's offset, and a restore learns the records in between again.
"""

import math
import time

_SHARE_OF_INPUT = 0.1
_BYTES_A_SECOND = 1000  # Keeps a small scaler current on a slow topic.
_FIRST_BYTES, _MOST_BYTES = 64 << 10, 1 << 20
_OLDEST_SECONDS = 600
_BACKLOG_BYTES, _BACKLOG_SECONDS = 1 << 20, 1.0
_QUIET_SECONDS, _QUIET_PAUSE_SECONDS = 1.0, 60


class CheckpointBudget:
    """A token bucket that input fills and checkpoints drain.

    `retention` is the seconds for which the source is sure to keep a record that was read.
    """

    def __init__(self, retention: float, commit_interval: float) -> None:
        self._oldest = min(retention / 10, _OLDEST_SECONDS)
        self._quiet = commit_interval + _QUIET_SECONDS
        self._bytes: float = _FIRST_BYTES
        self._filled = self._last_input = time.monotonic()
        self._last_quiet = -math.inf
        self._has_backlog = False

    def earn(self, input_bytes: int) -> None:
        now = time.monotonic()
        earned = _SHARE_OF_INPUT * input_bytes + _BYTES_A_SECOND * (now - self._filled)
        self._bytes, self._filled = min(self._bytes + earned, _MOST_BYTES), now
        self._has_backlog = input_bytes >= _BACKLOG_BYTES
        if input_bytes:
            self._last_input = now

    def spend(self, state_bytes: int) -> None:
        self._bytes -= state_bytes

    def has_room(self, unsaved_since: float) -> bool:
        """A byte of state takes far longer to write than one of output, so a backlog saves less."""
        is_recent = time.monotonic() - unsaved_since < _BACKLOG_SECONDS
        return self._bytes > 0 and not (self._has_backlog and is_recent)

    def wants_all(self, unsaved_since: float) -> bool:
        """Whether to save everything whatever it costs: it is old, or the source has gone quiet."""
        now = time.monotonic()
        if now - self._last_input >= self._quiet and now - self._last_quiet >= _QUIET_PAUSE_SECONDS:
            self._last_quiet = now
            return True
        return now - unsaved_since >= self._oldest
