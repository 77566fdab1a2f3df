"""Each feature within each segment, so that one small source that breaks is seen and named."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from stream_scale.drift.faults import CHANCE
from stream_scale.drift.findings import Finding
from stream_scale.drift.reasons import apart
from stream_scale.drift.values import ValueBands, Verdict
from stream_scale.panes.figures import FEWEST
from stream_scale.panes.levels import Floats, Mask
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
    keys, names, found = list(table.keys), list(table.columns), {}
    alarms = (vanished | stuck).reshape(len(pane), -1) | _moved_alone(verdict, pane[:, 0] > 0)
    wild = _wild(bands, verdict).reshape(alarms.shape) & [name in alarmed for name in names]
    alarms |= wild & ((alarms | wild).sum(axis=0) == 1)
    judged = np.count_nonzero(pane[:, 0] >= FEWEST)
    is_general = 2 * alarms[pane[:, 0] >= FEWEST].sum(axis=0) > max(judged, 2)
    for row, place in np.argwhere(alarms).tolist():
        name, column = names[place], row * len(names) + place
        if name not in watched or (name in alarmed and is_general[place]):
            continue
        if vanished[column]:
            finding = Finding.fault("vanished: missing in all of this segment's records")
        elif stuck[column]:
            finding = Finding.fault(f"it is stuck at {verdict.now.plain[1, column]:.12g}")
        elif np.abs(verdict.scores[:, column]).max() > 1:
            finding = verdict.finding(column)
        else:
            mean, usual = apart(verdict.now.plain[1, column], bands.whole.plain[1, column])
            finding = Finding.fault(
                f"the mean of its few values is {mean}, against {usual} as a rule"
            )
        found[keys[row], name] = finding
    return found


def _moved_alone(verdict: Verdict, is_present: Mask) -> Mask:
    """By key and feature. Where the other segments lean the same way, it takes more to be odd."""
    scores = verdict.scores.reshape(len(verdict.scores), len(is_present), -1)
    leanings = scores.clip(-1, 1)
    others = (leanings.sum(axis=1, keepdims=True) - leanings) / max(is_present.sum() - 1, 1)
    moved: Mask = (np.abs(scores) > 1 + np.maximum(others * np.sign(scores), 0) / 2).any(axis=0)
    return moved


@np.errstate(all="ignore")
def _wild(bands: ValueBands, verdict: Verdict) -> Mask:
    """Segments too small for a band, whose mean lies where at most 1% of any means could.

    That is Markov's bound on the fourth power. It only says where a feature's alarm comes from.
    """
    count, mean, *_ = verdict.now.plain
    _, usual, spread, _, kurtosis, *_ = bands.whole.plain
    wild: Mask = (count < FEWEST) & (np.abs(mean - usual) > spread * (100 * kurtosis) ** 0.25)
    return wild


@np.errstate(all="ignore")
def _faults(bands: ValueBands, verdict: Verdict) -> tuple[Mask, Mask]:
    count, _, spread, *_ = verdict.now.plain
    records, (learned, _, overall_spread, _, kurtosis, *_) = verdict.now.records, bands.whole.plain
    rarely_missing = (1 - learned / bands.whole.records) ** records < CHANCE
    vanished = (count == 0) & (records >= FEWEST) & rarely_missing & ~bands.vanishes
    # No value can have a greater share than this, or the kurtosis would be higher.
    rarely_equal = (1 - 1 / (kurtosis + 2)) ** count < CHANCE
    is_odd = (count >= bands.lively_at / 2) | (rarely_equal & ~bands.sticks)
    return vanished, (spread == 0) & (count >= FEWEST) & (overall_spread > 0) & is_odd
