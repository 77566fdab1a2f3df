"""What a scaler counts beside its state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """Counts that only grow, for a job to log and export.

    `late` records came after their part of a window by time had gone, and `future` ones were set
    aside for a time that the stream has not reached. At `max_groups`, `evicted` groups made room
    for others, and `refused` records had a key for which no room was made.
    """

    late: int = 0
    future: int = 0
    evicted: int = 0
    refused: int = 0
