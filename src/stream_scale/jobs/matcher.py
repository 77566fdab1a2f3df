"""Checks that each name, glob and group key of a scaler has found a field."""

import difflib
import logging
from collections.abc import Iterable
from contextlib import closing
from itertools import islice

import numpy as np

from stream_scale.errors import ConfigError, listed
from stream_scale.jobs.source import Source
from stream_scale.records.batch import Decoded
from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)

# A topic may take hours to read, so a mistake has to show before its end.
PATIENCE = 500_000
_MOST_HINTS = 2000


def matches(selection: Selection, features: Iterable[str]) -> dict[str, list[str]]:
    """The features that each name or glob stands for."""
    found: dict[str, list[str]] = {pattern: [] for pattern in selection.patterns}
    for name in features:
        if (pattern := selection.pattern_for(name)) is not None:
            found[pattern].append(name)
    return found


class Matcher:
    """Looks at batches until every pattern has met a number, and every label a value."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self._source, self._selection = source, selection
        self._patterns, self._labels = list(selection.patterns), list(selection.labels)
        self._fields: dict[str, None] = {}
        self._has_spoken = False
        self.records = 0
        if numbered := [name for name in selection.learned if not isinstance(name, str)]:
            raise ConfigError(
                f"the snapshot knows its features by column number, such as {numbered[0]}, and "
                "records have names: fit it with columns=[...]"
            )

    @property
    def is_done(self) -> bool:
        return not (self._patterns or self._labels)

    @property
    def found_nothing(self) -> bool:
        return len(self._patterns) == len(self._selection.patterns)

    def look(self, batch: Decoded) -> None:
        """After enough records, warn of a gap, or stop if nothing on a topic matches."""
        if self.is_done:
            return
        self._fields |= dict.fromkeys(islice(batch.fields, _MOST_HINTS - len(self._fields)))
        for features in batch.features():
            self.records += len(features.rows)
            numeric = np.flatnonzero(np.isfinite(features.values).any(axis=0))
            meant = (batch.selection.feature_for(features.names[column]) for column in numeric)
            found = set(map(self._selection.pattern_for, meant))
            self._patterns = [pattern for pattern in self._patterns if pattern not in found]
            for name, (codes, values) in features.labels.items():
                if name in self._labels and any(values[c] is not None for c in np.unique(codes)):
                    self._labels.remove(name)
        if not (self.is_done or self._has_spoken) and self.records >= PATIENCE:
            self._has_spoken = True
            complaint = self.complaint(f"the first {self.records:,} records of {self._source.name}")
            if self._source.address and self.found_nothing:
                raise ConfigError(complaint)
            log.warning("%s", complaint)

    def complaint(self, where: str | None = None) -> str:
        where, sought = where or self._source.name, self._patterns or self._labels
        text = f"no record in {where} has a value of {listed(sought)}"
        if self._patterns:
            text = f"no feature with a number in {where} matches {listed(sought)}"
        folded = {name.casefold(): name for name in self._fields if name not in sought}
        if close := difflib.get_close_matches(str(sought[0]).casefold(), folded, 1, 0.75):
            return f"{text}; did you mean {folded[close[0]]!r}?"
        return f"{text}; the first records have {listed(folded.values())}" if folded else text

    def check(self) -> None:
        if not self.is_done:
            raise ConfigError(self.complaint())


def check_topic(source: Source, selection: Selection) -> None:
    """Look for each pattern in a topic, before a new group commits to a mistaken one."""
    matcher = Matcher(source, selection)
    with closing(source.batches(lambda: selection)) as batches:
        for batch in batches:
            matcher.look(batch)
            if matcher.is_done or matcher.records >= PATIENCE:
                return
    if matcher.records:
        matcher.check()
