"""What a monitor says about one window."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import numpy as np

from stream_scale.drift.findings import Finding
from stream_scale.errors import counted
from stream_scale.panes.levels import Floats

BROKEN, SHIFTED = "broken", "shifted"
ADVICE = {BROKEN: "broken, look now", SHIFTED: "shifted, consider a refit"}
_UNKNOWN = np.full(101, np.nan)


@dataclass(frozen=True, slots=True)
class FeatureDrift:
    """One feature in one window, against the reference.

    Measures of values are NaN if either side has no values. They all are for an alarm about
    something else: volume, categories, a segment, a correlation or a new field.

    `score`: above 1 is an alarm. `reason`: what moved and by how much; empty without an alarm.
    `severity`: "broken" (look now), "shifted" (consider a refit), or empty without an alarm.
    `p_value`: allows for every test of the window; 1 if the change is too small to matter.
    `count`: the values in the window. `missing_rate`: the share of records without one.
    `ks`: the largest gap between the two distribution functions.
    `psi`, `js`: the population stability index and the Jensen-Shannon distance (base 2, from 0 to
    1) over the reference's deciles. `wasserstein`: the earth mover's distance, in the feature's
    unit. `mean_shift`: in the reference's standard deviations. `spread_ratio`: the window's
    standard deviation over the reference's. `out_of_range_rate`: the share of values outside the
    reference's range. `percentiles`: the window's, from 0 to 100. `trace`: what the report's
    charts draw, which is the mean and the missing rate, each with the edges of its band.
    """

    score: float
    p_value: float
    reason: str
    count: int
    missing_rate: float = math.nan
    ks: float = math.nan
    psi: float = math.nan
    wasserstein: float = math.nan
    js: float = math.nan
    mean_shift: float = math.nan
    spread_ratio: float = math.nan
    out_of_range_rate: float = math.nan
    percentiles: Floats = field(default_factory=lambda: _UNKNOWN, repr=False, compare=False)
    severity: str = ""
    trace: Floats = field(default_factory=lambda: _UNKNOWN[:6], repr=False, compare=False)


def severity_of(finding: Finding | None) -> str:
    return "" if finding is None else BROKEN if finding.broken else SHIFTED


@dataclass(frozen=True, slots=True)
class DriftReport:
    """One closed window. `drifted` names what has an alarm, worst first. `features` has each.

    `start` and `end` are a time window's edges, or the first and last time in a count window, or
    None without times. `late` counts records from before a time window. A `partial` window was cut
    short by the start or the end of the stream. Calibrated thresholds hold only for whole windows,
    so under them a partial window is measured but not `judged`, and raises no alarm. A report
    without `records` tells of a silence. `usual_records` are the edges of the volume's band.
    """

    drifted: list[str]
    records: int
    start: datetime | None
    end: datetime | None
    late: int
    partial: bool
    judged: bool
    features: Mapping[str, FeatureDrift] = field(repr=False)
    usual_records: tuple[float, float] | None = field(default=None, repr=False)

    @property
    def broken(self) -> list[str]:
        """Those of `drifted` whose data looks faulty: look now."""
        return [name for name in self.drifted if self.features[name].severity == BROKEN]

    @property
    def shifted(self) -> list[str]:
        """The rest of `drifted`, which have moved: consider a refit."""
        return [name for name in self.drifted if self.features[name].severity != BROKEN]

    def worst(self, count: int) -> dict[str, FeatureDrift]:
        """The features with the highest scores, highest first."""
        return dict(heapq.nlargest(count, self.features.items(), key=lambda item: item[1].score))

    def to_dict(self, most: int | None = None) -> dict[str, Any]:
        """The report as JSON values, with details of the `most` highest-scoring features."""
        worst = self.worst(len(self.features) if most is None else most)
        return {
            "start": self.start and self.start.isoformat(),
            "end": self.end and self.end.isoformat(),
            "records": self.records,
            "late": self.late,
            "partial": self.partial,
            "judged": self.judged,
            "drifted": list(self.drifted),
            "broken": self.broken,
            "shifted": self.shifted,
            "features": {
                name: {key: _strict(getattr(feature, key)) for key in _DETAILS}
                for name, feature in worst.items()
            },
        }

    def __str__(self) -> str:
        window = counted(self.records, "record")
        if self.start and self.end:
            window += f" from {self.start:%Y-%m-%d %H:%M:%S} to {self.end:%Y-%m-%d %H:%M:%S} UTC"
        if not self.drifted:
            return f"{window}: {'no drift' if self.judged else 'a partial window, not judged'}"
        alarms = (f"  {shown(name)}: {self.features[name].reason}" for name in self.drifted)
        return "\n".join([f"{window}: drift{', broken data' * bool(self.broken)}", *alarms])


_DETAILS = [each.name for each in fields(FeatureDrift) if each.repr]


def _strict(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def shown(name: object) -> str:
    return str(name) if str(name).isprintable() else ascii(name)
