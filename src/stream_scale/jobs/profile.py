"""Profiles a source, and advises on its features."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stream_scale import Profile
from stream_scale.advice import Advice, Steps, advise
from stream_scale.errors import DataError
from stream_scale.jobs.reading import read_features
from stream_scale.jobs.source import Place
from stream_scale.records.needs import all_numbers

MAX_FEATURES = 20_000


def profile_source(
    source: Place, features: Sequence[str] | None = None, **options: Any
) -> tuple[Profile, dict[str, Advice]]:
    """Look at these names or globs, or at all numbers. `options` are those of `read_features`."""
    profile = Profile(features)
    steps: defaultdict[str, Steps] = defaultdict(Steps)
    selection = profile.selection if features else all_numbers()
    for batch in read_features(source, selection, **options):
        profile.learn_rows(batch.values, columns=batch.names)
        for name, values in zip(batch.names, batch.values.T, strict=True):
            steps[name].update(values)
        if len(steps) > MAX_FEATURES:
            raise DataError(
                f"{source} has more than {MAX_FEATURES:,} features, such as {batch.names[-1]!r}: "
                "choose some with --feature"
            )
    known = set(profile.features)
    names = [name for name in steps if name in known]
    if not any(profile[name].count for name in names):
        raise DataError(f"found no numbers to profile in {source}")
    return profile, {name: advise(name, profile[name], steps[name]) for name in names}
