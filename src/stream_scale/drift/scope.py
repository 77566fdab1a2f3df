"""What a monitor watches of all that its reference knows."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

from stream_scale.errors import ConfigError, SnapshotError
from stream_scale.scalers.profile import Contents, Profile

_CODES = 32  # Numbers with no more distinct values than this are categories, like status codes.


@dataclass(frozen=True)
class Scope:
    """`unscaled` are the watched fields that are judged as numbers, as the `features` are.

    `categories` has the name under which each other watched field is reported, and `volume` the
    name of the volume, or None if it is left out.
    """

    features: list[Any]
    unscaled: list[Any]
    categories: dict[Any, Any]
    volume: str | None

    @classmethod
    def of(cls, reference: Profile, patterns: Iterable[str | int] | None) -> Self:
        features, watched = reference.features, reference.history.categories
        if not (features and reference.records):
            raise SnapshotError(
                "the snapshot has learned nothing, so there is nothing to compare with"
            )
        contents = reference.contents()
        numeric = [name for name in watched if _holds_numbers(contents, name)]
        volume = "volume of records" if "volume" in [*features, *watched] else "volume"
        chosen = _choose([*features, *watched, volume], patterns)
        return cls(
            [name for name in features if name in chosen],
            [name for name in numeric if name in chosen and name not in features],
            {
                name: f"{name} (categories)" if name in features else name
                for name in watched
                if name in chosen and name not in numeric
            },
            volume if volume in chosen else None,
        )


def _holds_numbers(reference: Contents, name: Any) -> bool:
    categories = reference.history.categories[name]
    if name not in reference.summaries or len(categories.table.keys) <= _CODES + 1:
        return False
    present = categories.table.records - categories.table.whole[categories.table.keys[""], 0]
    return bool(reference.summaries[name].count >= 0.99 * present)


def _choose(known: list[Any], patterns: Iterable[str | int] | None) -> set[Any]:
    exact = set(known)
    if patterns is None:
        return exact
    chosen = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if pattern in exact:
            chosen.add(pattern)
        elif matches := [name for name in known if fnmatchcase(str(name), str(pattern))]:
            chosen.update(matches)
        else:
            raise ConfigError(f"no feature of the snapshot matches {pattern!r}")
    if not chosen:
        raise ConfigError("features= is empty; leave it out to watch them all")
    return chosen
