"""Checks that each name or glob of a scaler has found a feature."""

import difflib
import logging
from collections.abc import Iterable
from contextlib import closing
from functools import partial

from stream_scale.errors import ConfigError
from stream_scale.jobs.source import Messages, Source
from stream_scale.records.codec import Outcome
from stream_scale.records.needs import all_numbers
from stream_scale.scalers.selection import Selection

log = logging.getLogger(__name__)

# A topic may take hours to read, so a mistake has to show before its end.
PATIENCE = 500_000
_LISTED = 8


def matches(selection: Selection, features: Iterable[str]) -> dict[str, list[str]]:
    """The features that each name or glob stands for."""
    found: dict[str, list[str]] = {pattern: [] for pattern in selection.patterns}
    for name in features:
        if (pattern := selection.pattern_for(name)) is not None:
            found[pattern].append(name)
    return found


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


class Matcher:
    """Hears of the features that have held a number, and of the first records, for a hint."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self._source = source
        self._selection = selection
        self._present: list[str] = []
        self._has_spoken = False
        self.unmatched = list(selection.patterns)

    def sample(self, messages: Messages) -> None:
        if not self._present:
            headers = messages.headers and messages.headers[:20]
            read = partial(self._source.codec.read, all_numbers(), messages.values[:20])
            self._present = self._source.patiently(partial(read, headers=headers)).features().names

    def saw(self, features: Iterable[str]) -> None:
        found = set(map(self._selection.pattern_for, features))
        self.unmatched = [pattern for pattern in self.unmatched if pattern not in found]

    def watch(self, outcome: Outcome, records: int) -> None:
        """Look at a batch. After enough records, warn of a gap, or stop if nothing matches."""
        if not self.unmatched or self._has_spoken:
            return
        self.saw(outcome.numeric())
        if self.unmatched and records >= PATIENCE:
            self._has_spoken = True
            complaint = self.complaint(f"the first {records:,} records of {self._source.name}")
            if self._source.address and self.found_nothing:
                raise ConfigError(complaint)
            log.warning("%s", complaint)

    @property
    def found_nothing(self) -> bool:
        return len(self.unmatched) == len(self._selection.patterns)

    def complaint(self, where: str | None = None) -> str:
        patterns = listed([repr(pattern) for pattern in self.unmatched])
        text = f"no feature with a number in {where or self._source.name} matches {patterns}"
        folded = {name.casefold(): name for name in self._present if name not in self.unmatched}
        if close := difflib.get_close_matches(self.unmatched[0].casefold(), folded, 1, 0.75):
            return f"{text}; did you mean {folded[close[0]]!r}?"
        others = listed([repr(name) for name in folded.values()])
        return f"{text}; the first records have {others}" if others else text

    def check(self) -> None:
        if self.unmatched:
            raise ConfigError(self.complaint())


def check_topic(source: Source, selection: Selection) -> None:
    """Look for each pattern in a topic, before a new group commits to a mistaken one."""
    matcher, records = Matcher(source, selection), 0
    with closing(source.messages()) as stream:
        for messages in stream:
            matcher.sample(messages)
            read = partial(source.codec.read, selection, messages.values, headers=messages.headers)
            records += len(messages.values)
            matcher.watch(source.patiently(read), records)
            if not matcher.unmatched or records >= PATIENCE:
                return
    if records:
        matcher.check()
