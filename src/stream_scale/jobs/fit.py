"""Fits a scaler on a source."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter

from stream_scale import Profile, Scaler, Snapshot
from stream_scale.errors import ConfigError, DataError
from stream_scale.jobs.formats import Formats
from stream_scale.jobs.matcher import Matcher
from stream_scale.jobs.rejects import Rejects, rejecting
from stream_scale.jobs.source import Place, Source
from stream_scale.kafka.clients.connection import CLIENTS, Connection
from stream_scale.records.needs import Needs


def fit(
    source: Place,
    scaler: Scaler,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    formats: Formats | None = None,
    dead_letters: str | None = None,
    max_bad_share: float = 0.5,
    client: str = CLIENTS[0],
    properties: Mapping[str, object] | None = None,
    progress: bool = False,
) -> Snapshot:
    """Learn a source to its end, and return a snapshot that is also a drift reference.

    `scaler` gives the parameters, and is left as it is. A topic is learned by partition and merged
    in order, so the same records give the same snapshot. Only records from `since` up to `until`
    count. Unless `dead_letters` names a place, a bad record in a file raises DataError, and those
    of a topic are logged and left out.
    """
    if not isinstance(scaler, Scaler) or scaler.features:
        raise ConfigError("fit takes a scaler that has not learned yet: pass its clone()")
    connection = Connection(client, properties or {})
    opened = Source(source, formats, connection, since=since, until=until, progress=progress)
    opened.protect_from(dead_letters)
    if scaler.needs_time:
        opened.require_times("a window of time")
    matcher = Matcher(opened, scaler.selection)
    is_topic = opened.address is not None
    with rejecting(dead_letters, connection, max_share=max_bad_share, skip=is_topic) as rejects:
        if opened.has_tables:
            learned, profile = _learn_tables(opened, scaler, rejects)
        else:
            learned, profile = _merged(scaler, _learn_messages(opened, scaler, rejects, matcher))
        rejects.judge_end()
        if not profile.records:
            period = " in that period" if since or until else ""
            raise DataError(f"{opened.name} has no records{period} to learn from")
        matcher.saw(name for name in profile.features if profile[name].count)
        matcher.check()
    facts = {"source": opened.name, "records": profile.records, "bad_records": rejects.bad}
    times = {"since": since, "until": until, "created": datetime.now(UTC).replace(microsecond=0)}
    facts |= {name: moment.isoformat() for name, moment in times.items() if moment}
    return learned.snapshot(profile=profile).with_metadata(**facts)


def _learn_messages(
    source: Source, blank: Scaler, rejects: Rejects, matcher: Matcher
) -> Iterator[tuple[Scaler, Profile]]:
    """Yield what each partition has taught."""
    with closing(source.messages()) as stream:
        for _, partition in itertools.groupby(stream, attrgetter("partition")):
            scaler, profile = blank.clone(), Profile.like(blank)
            for messages in partition:
                matcher.sample(messages)
                learn = partial(source.codec.learn, scaler, messages.values, messages.times)
                outcome = source.patiently(
                    partial(learn, headers=messages.headers, profile=profile, period=source.period)
                )
                rejects.add(len(messages.values), messages.rejects(outcome))
                if not source.period:
                    matcher.watch(outcome, rejects.records)
            if profile.records:
                yield scaler, profile


def _merged(blank: Scaler, partitions: Iterator[tuple[Scaler, Profile]]) -> tuple[Scaler, Profile]:
    """Partitions have no common order, so scalers that forget pool their current sketches."""
    scaler, profile = next(partitions, (blank, Profile.like(blank)))
    for other, other_profile in partitions:
        if scaler.forgets:
            scaler = scaler.without_forgetting()
        scaler.merge(other.without_forgetting() if other.forgets else other)
        profile.merge(other_profile)
    return scaler, profile


def _learn_tables(source: Source, blank: Scaler, rejects: Rejects) -> tuple[Scaler, Profile]:
    from stream_scale.jobs.tables import Features

    scaler, profile, needs = blank.clone(), Profile.like(blank), Needs(blank.selection)
    for batch in source.features(blank.selection, rejects):
        bad = Features(batch.table, needs).learn(scaler, profile, batch.times)
        rejects.add(0, [batch.reject(*fault) for fault in bad.items()])
    return scaler, profile
