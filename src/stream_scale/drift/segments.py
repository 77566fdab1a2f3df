"""Each feature within each segment, so that one small source that breaks is seen and named."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from stream_scale.drift.faults import CHANCE
from stream_scale.drift.findings import Finding
from stream_scale.drift.shares import Floats
from stream_scale.drift.values import ValueBands, Verdict
from stream_scale.panes.figures import FEWEST
from stream_scale.panes.table import PaneTable


def segment_name(fields: Sequence[Any], key: str, feature: Any) -> str:
    return f"{feature}[{', '.join(map(str, fields))}={key}]"


def find_in_segments(
    table: PaneTable,
    bands: ValueBands,
    pane: Floats,
    centre: float | None,
    watched: Container[Any],
    alarmed: Container[Any],
) -> dict[tuple[str, Any], Finding]:
    """By key and feature. Where a feature is `alarmed` and so are most segments, none is named."""
    verdict = bands.judge(pane, centre)
    vanished, stuck = _faults(bands, verdict)
    alarms = (vanished | stuck | (np.abs(verdict.scores) > 1).any(axis=0)).reshape(len(pane), -1)
    if not alarms.any():
        return {}
    judged = np.count_nonzero(pane[:, 0] >= FEWEST)
    keys, names, found = list(table.keys), list(table.columns), {}
    is_general = 2 * alarms[pane[:, 0] >= FEWEST].sum(axis=0) > max(judged, 2)
    for row, place in np.argwhere(alarms).tolist():
        name, column = names[place], row * len(names) + place
        if name not in watched or (name in alarmed and is_general[place]):
            continue
        if vanished[column]:
            finding = Finding.fault("vanished: missing in all of this segment's records")
        elif stuck[column]:
            finding = Finding.fault(f"it is stuck at {verdict.now.plain[1, column]:.12g}")
        else:
            finding = verdict.finding(column)
        found[keys[row], name] = finding
    return found


@np.errstate(all="ignore")
def _faults(bands: ValueBands, verdict: Verdict) -> tuple[Any, Any]:
    count, _, spread, *_ = verdict.now.plain
    records, (learned, _, overall_spread, _, kurtosis, *_) = verdict.now.records, bands.whole.plain
    rarely_missing = (1 - learned / bands.whole.records) ** records < CHANCE
    vanished = (count == 0) & (records >= FEWEST) & rarely_missing & ~bands.vanishes
    # No value can have a greater share than this, or the kurtosis would be higher.
    rarely_equal = (1 - 1 / (kurtosis + 2)) ** count < CHANCE
    is_odd = (count >= bands.lively_at / 2) | (rarely_equal & ~bands.sticks)
    return vanished, (spread == 0) & (count >= FEWEST) & (overall_spread > 0) & is_odd
