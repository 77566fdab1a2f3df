"""Fits a scaler on a source."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

from stream_scale import Profile, Scaler, Snapshot
from stream_scale.defaults import MAX_BAD_SHARE
from stream_scale.errors import ConfigError, DataError, counted, listed
from stream_scale.jobs.loop import Job
from stream_scale.jobs.matcher import Matcher
from stream_scale.jobs.source import Place, Source
from stream_scale.kafka.clients.connection import CLIENTS
from stream_scale.records import scale
from stream_scale.records.batch import Decoded
from stream_scale.records.formats import Formats

log = logging.getLogger(__name__)


def fit(
    source: Place,
    scaler: Scaler,
    *,
    watch: Sequence[str] = (),
    segment: Sequence[str | Sequence[str]] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    formats: Formats | None = None,
    dead_letters: str | None = None,
    max_bad_share: float = MAX_BAD_SHARE,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    progress: bool = False,
) -> Snapshot:
    """Learn a source to its end, and return a snapshot that is also a drift reference.

    `scaler` gives the parameters, and is left as it is. A topic is learned by partition and merged
    in order, so the same records give the same snapshot. Only records from `since` up to `until`
    count. Unless `dead_letters` names a place, a bad record in a file raises DataError, and those
    of a topic are logged and left out. `watch` and `segment` are those of a `Profile`.
    """
    opened = Source.of(
        *(source, formats, client, properties),
        since=since,
        until=until,
        dead_letters=dead_letters,
        max_bad_share=max_bad_share,
        progress=progress,
    )
    return fit_source(opened, scaler, watch, segment)


def fit_source(
    source: Source, scaler: Scaler, watch: Sequence[str], segment: Sequence[str | Sequence[str]]
) -> Snapshot:
    if not isinstance(scaler, Scaler) or scaler.features:
        raise ConfigError("fit takes a scaler that has not learned yet: pass its clone()")
    if scaler.needs_time:
        source.require_times("a window of time")
    reference = Profile.like(scaler, watch=watch, segment=segment)
    plan = scale.plan_for(scaler, source.formats.time_field)
    plan = replace(plan, watched=reference.selection.watched)
    matcher, partitions = Matcher(source, plan), _Partitions(scaler, reference)

    def check() -> None:
        if not matcher.records:
            period = " in that period" if source.period else ""
            raise DataError(f"{source.name} has no records{period} to learn from")
        matcher.check()

    job = Job(source, lambda: plan, partitions.learn, check=check)
    for batch in job:
        matcher.look(batch)
    learned, profile = partitions.merged()
    _name_constants(learned, profile)
    name = source.name.encode(errors="backslashreplace").decode()  # A path need not be UTF-8.
    facts = {"source": name, "records": profile.records, "bad_records": job.counts.bad}
    times = {"since": source.since, "until": source.until}
    times["created"] = datetime.now(UTC).replace(microsecond=0)
    facts |= {name: moment.isoformat() for name, moment in times.items() if moment}
    return learned.snapshot(profile=profile).with_metadata(**facts)


class _Partitions:
    """Learns one partition after another, and merges each into those before it."""

    def __init__(self, blank: Scaler, reference: Profile) -> None:
        self._blank, self._reference = blank, reference
        self._partition = 0
        self._earlier: tuple[Scaler, Profile] | None = None
        self._scaler, self._profile = blank.clone(), deepcopy(reference)

    def learn(self, batch: Decoded) -> None:
        if batch.partition != self._partition and self._profile.records:
            self._earlier = self.merged()
            self._scaler, self._profile = self._blank.clone(), deepcopy(self._reference)
        self._partition = batch.partition
        self._profile.note_fields(batch.fields)
        scale.learn(batch, self._scaler, [self._profile], emit=False)

    def merged(self) -> tuple[Scaler, Profile]:
        """Partitions have no common order, so scalers that forget pool their current sketches."""
        if self._earlier is None or not self._profile.records:
            return self._earlier or (self._scaler, self._profile)
        scaler, profile = self._earlier
        scaler, last = (s.without_forgetting() if s.forgets else s for s in (scaler, self._scaler))
        scaler.merge(last)
        profile.merge(self._profile)
        return scaler, profile


def _name_constants(scaler: Scaler, profile: Profile) -> None:
    described, constants = scaler.describe(), defaultdict[str, list[str]](list)
    if ahead := max((facts.get("ahead", 0) for facts in described.values()), default=0):
        log.warning(
            "left out the last %s for a time far ahead of the others", counted(ahead, "record")
        )
    for name, facts in described.items():
        rule = scaler.selection.rule_for(name)
        if not (rule and rule.needs_values and rule.kind != "maxabs" and name in profile):
            continue
        if profile[name].extremes.min == profile[name].extremes.max:
            constants["never varied"].append(name)
        elif facts.get("low", 0) == facts.get("high"):
            constants["did not vary between the percentiles of winsorize"].append(name)
        elif facts.get("std") == 0 or facts.get("min", 0) == facts.get("max"):
            constants["did not vary in the last window"].append(name)
    for cause, names in constants.items():
        log.warning("%s %s, and will scale to one value for good", listed(names), cause)
