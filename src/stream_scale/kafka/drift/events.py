"""The event that a monitor writes for each window. docs/drift-details.md has the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from stream_scale.drift import DriftMonitor, DriftReport
from stream_scale.kafka.writer import SNAPSHOT_HEADER
from stream_scale.records.batch import Messages

FORMAT = 1
# These keep an event within Kafka's usual limit of 1 MB.
_MOST_NAMES, _MOST_OF_A_KIND, _MOST_DETAILS = 3000, 500, 100


@dataclass(frozen=True, slots=True)
class Window:
    """A report, and the range of offsets that it covers in each partition."""

    report: DriftReport
    offsets: Mapping[int, tuple[int, int]]
    unreadable: int


def events(windows: Sequence[Window], topic: str, monitor: DriftMonitor) -> Messages:
    count = len(windows)
    return Messages.of(
        keys=[topic.encode()] * count,
        values=[_encode(window, topic, monitor) for window in windows],
        headers=[[(SNAPSHOT_HEADER, monitor.reference.id.encode())]] * count,
    )


def _encode(window: Window, topic: str, monitor: DriftMonitor) -> bytes:
    drifted = window.report.drifted
    event = {
        "format": FORMAT,
        "topic": topic,
        "snapshot": monitor.reference.id,
        "calibrated": monitor.calibrated,
        "offsets": window.offsets,
        "unreadable": window.unreadable,
        "alarms": len(drifted),
        **window.report.to_dict(_MOST_DETAILS),
        "drifted": drifted[:_MOST_NAMES],
        "broken": window.report.broken[:_MOST_OF_A_KIND],
        "shifted": window.report.shifted[:_MOST_OF_A_KIND],
    }
    return msgspec.json.encode(event)
