"""What a job tells its operator about records that are not bad, and yet not as they should be."""

import logging
import math
import time
from collections import Counter
from dataclasses import dataclass

from stream_scale.errors import listed
from stream_scale.records.batch import Outcome
from stream_scale.scalers import FrozenScaler

log = logging.getLogger(__name__)

# The keys are the values of the metrics' label.
MEANINGS = {
    "vanished": "features that stopped appearing",
    "unknown_group": "records of a group that was never learned, scaled by the overall scaler",
    "late": "late records, left out of their window",
    "future": "records with a time far ahead of the others, set aside",
    "evicted": "groups dropped at the limit of --max-groups",
    "refused": "records that found no room for their group at the limit of --max-groups",
}
_QUIET_SECONDS = 60
# A feature has stopped when it has missed this many records, and this many of its usual gaps.
_FEWEST_MISSED, _USUAL_GAPS = 100, 20
_MOST_FEATURES = 10_000


@dataclass(slots=True)
class _Presence:
    """A feature has had `values` in the records from `first` up to `last`."""

    values: int
    first: int
    last: int
    has_stopped: bool = False

    def is_overdue(self, records: int) -> bool:
        usual_gap = (self.last - self.first) / self.values
        return not self.has_stopped and records - self.last >= _USUAL_GAPS * usual_gap


class Notices:
    """Adds up the notices of a job's batches, and logs each kind at most once a minute."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._records = 0
        self._features: dict[str, _Presence] = {}
        self._served: FrozenScaler | None = None
        self._logged: dict[str, tuple[float, int]] = {}

    def hear(self, batch: Outcome) -> None:
        """Take a batch that has been written. Features that stop in it are added to its notices."""
        if batch.served is not self._served and batch.served is not None:
            self._expect(batch.served)
        for name, (values, last) in batch.presence.items():
            if known := self._features.get(name):
                known.values, known.last = known.values + values, self._records + last
                known.has_stopped = False
            elif len(self._features) < _MOST_FEATURES:
                self._features[name] = _Presence(values, 0, self._records + last)
        self._records += batch.scaled_records
        stopped = [
            name
            for name, known in self._features.items()
            if self._records - known.last >= _FEWEST_MISSED and known.is_overdue(self._records)
        ]
        for name in stopped:
            self._features[name].has_stopped = True
        if stopped:
            batch.notices["vanished"] = len(stopped)
            log.warning("%s stopped appearing in %s", listed(stopped), batch.source)
        self.counts.update(+batch.notices)
        self._log(_QUIET_SECONDS)

    def finish(self) -> None:
        self._log(0)

    def _expect(self, frozen: FrozenScaler) -> None:
        """The fit tells how often each feature is due, even if the job never meets it."""
        self._served, now = frozen, self._records
        self._features = {
            name: _Presence(facts["count"], now - facts["count"] - facts["missing"], now)
            for name, facts in list(frozen.describe().items())[:_MOST_FEATURES]
            if facts["count"]
        }

    def _log(self, quiet_seconds: float) -> None:
        for kind, count in self.counts.items():
            moment, told = self._logged.get(kind, (-math.inf, 0))
            if kind != "vanished" and count > told and time.monotonic() - moment >= quiet_seconds:
                self._logged[kind] = time.monotonic(), count
                log.warning("%s: %s so far", MEANINGS[kind], f"{count:,}")
