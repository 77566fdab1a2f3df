"""How a worker runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from stream_scale.defaults import MAX_BAD_SHARE
from stream_scale.errors import ConfigError

Since = datetime | Literal["latest"]
WORKER_ONLY = ("since", "group", "batch_size", "commit_interval", "allow_gaps", "at_least_once")


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """A worker's settings. Each is an option of the same name on the command line.

    `group`: the consumer group; by default made from the source and the sink.
    `since`: where a new group starts: at a time, or "latest"; by default at the earliest offset.
    `until_end`: stop once the group has reached the end that the topic had at the start.
    `dead_letters`: the topic for bad records; by default `<sink>.dlq`, or `<group>.dlq`.
    `max_bad_share`: stop when more than this share of recent records is bad; 1 never stops.
    `batch_size`: the most records in one transaction.
    `commit_interval`: the seconds that a learning worker waits for a full batch.
    `allow_gaps`: go on when retention has deleted unread records, or would delete the output.
    `at_least_once`: serve without transactions, so that a crash repeats records.
    `inverse`: undo the frozen scaler.
    `watch`, `segment`: the fields that the drift reference of a group with no sink follows.
    """

    group: str | None = None
    since: Since | None = None
    until_end: bool = False
    dead_letters: str | None = None
    max_bad_share: float = MAX_BAD_SHARE
    batch_size: int = 100_000
    commit_interval: float = 1.0
    allow_gaps: bool = False
    at_least_once: bool = False
    inverse: bool = False
    watch: Sequence[str] = ()
    segment: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.group is not None and not self.group.strip():
            raise ConfigError("the group's name is empty")
        if not isinstance(self.since, datetime | None) and self.since != "latest":
            raise ConfigError(f'since must be a datetime or "latest", not {self.since!r}')
        if not 0 <= self.max_bad_share <= 1:
            raise ConfigError(f"max_bad_share must be from 0 to 1, not {self.max_bad_share}")
        if not 1 <= self.batch_size <= 1_000_000:
            raise ConfigError(f"batch_size must be from 1 to 1,000,000, not {self.batch_size}")
        if not 0 <= self.commit_interval < math.inf:
            raise ConfigError(f"commit_interval must be 0 or more, not {self.commit_interval}")

    def refuse_without_worker(self) -> None:
        """For a job outside a consumer group, which could only ignore these."""
        for name in WORKER_ONLY:
            if getattr(self, name) != getattr(WorkerOptions, name):
                option = f"--{name.replace('_', '-')}"
                raise ConfigError(
                    f"{option} is for a worker, which needs a topic as the source and as any sink"
                )
