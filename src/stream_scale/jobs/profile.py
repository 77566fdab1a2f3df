"""Profiles a source, and advises on its features."""

from collections import defaultdict
from collections.abc import Sequence

from stream_scale import Profile
from stream_scale.advice import Advice, Steps, advise
from stream_scale.errors import DataError
from stream_scale.jobs.loop import read_features
from stream_scale.jobs.source import Source
from stream_scale.records.scale import plan_for

MAX_FEATURES = 20_000


def profile_source(
    source: Source, features: Sequence[str] | None = None
) -> tuple[Profile, dict[str, Advice]]:
    """Look at these names or globs, or at all numbers."""
    profile = Profile(features)
    steps: defaultdict[str, Steps] = defaultdict(Steps)
    plan = plan_for(profile, source.formats.time_field)
    for batch in read_features(source, plan):
        profile.learn_rows(batch)
        for name, values in zip(batch.names, batch.values.T, strict=True):
            steps[plan.feature_for(name)].update(values)
        if len(steps) > MAX_FEATURES:
            raise DataError(
                f"{source.name} has more than {MAX_FEATURES:,} features, such as "
                f"{batch.names[-1]!r}: choose some with --feature"
            )
    known = set(profile.features)
    names = [name for name in steps if name in known]
    if not any(profile[name].count for name in names):
        raise DataError(f"found no numbers to profile in {source.name}")
    return profile, {name: advise(name, profile[name], steps[name]) for name in names}
