"""Which fields a scaler treats as features, and by which rule."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from stream_scale.errors import DataError
from stream_scale.scalers.core.rules import Rule

RAW_SUFFIX = "_raw"
# `f[1-9]` is a glob. A unit after a space, `speed [km/h]`, and an index, `x[0]`, are plain names.
GLOB_MARK = re.compile(r"[*?]|(?<!\s)\[[^\]]{2,}\]")


def is_glob(pattern: Hashable) -> bool:
    return isinstance(pattern, str) and GLOB_MARK.search(pattern) is not None


@dataclass(frozen=True, eq=False)
class Selection:
    """The field plan: what each field of a record is to a scaler, whatever the format.

    `rules` has the names and globs. The `by` and `ignored` fields are never features. A job adds
    its `time_field`, and the `watched` fields whose values it wants as labels. A frozen scaler adds
    the features that it has `learned`, and whether it `passes_unknown` ones.
    """

    rules: Mapping[Any, Rule]
    keep_raw: bool = False
    by: tuple[Any, ...] = ()
    ignored: tuple[Any, ...] = ()
    min_count: int = 0
    max_groups: int = 0  # 0 without groups.
    time_field: str | None = None
    watched: tuple[Any, ...] = ()
    learned: frozenset[Any] = frozenset()
    passes_unknown: bool = False

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """The fields that are read as they stand: the group keys, and those watched."""
        return tuple(dict.fromkeys([*self.by, *self.watched]))

    def feature_for(self, name: Hashable) -> Any:
        """Return the feature that a field is if it holds a number, or None if it passes."""
        rule = self.rule_for(name)
        if rule is None or (self.passes_unknown and rule.needs_values and name not in self.learned):
            return None
        return name

    def label_for(self, name: Hashable) -> Any:
        """Return which of `labels` a field is, or None."""
        return name if name in self.labels else None

    def is_time(self, name: Hashable) -> bool:
        return name == self.time_field

    def holds_numbers(self, name: Hashable) -> bool:
        """Whether a field is known to be a feature, so that text in it is a fault."""
        return self.is_named(name) or name in self.learned

    def points_into(self, name: Hashable) -> bool:
        """Whether a path through this field is spelled out."""
        return name in self._parents

    @cached_property
    def patterns(self) -> tuple[Any, ...]:
        return tuple(self.rules)

    @cached_property
    def needs_time(self) -> bool:
        return any(rule.by_time for rule in self.rules.values())

    @cached_property
    def forgets(self) -> bool:
        return any(rule.window or rule.half_life for rule in self.rules.values())

    @cached_property
    def only_rule(self) -> Rule | None:
        """The rule for every field, where there is nothing to match."""
        plain = self.patterns == ("*",) and not (self.by or self.ignored or self.keep_raw)
        return self.rules["*"] if plain else None

    def is_named(self, name: Hashable) -> bool:
        """Whether the feature is selected by its exact name."""
        return name in self.rules and not is_glob(name)

    def pattern_for(self, name: Hashable) -> Any:
        """Return the name or glob that selects this field, or None."""
        if name in self.by or name in self.ignored:
            return None
        if name in self.rules:
            return name
        text = str(name)
        kept_copy = self.keep_raw and text.endswith(RAW_SUFFIX)
        if kept_copy and self.pattern_for(text.removesuffix(RAW_SUFFIX)) is not None:
            return None
        matches = [glob for glob in self._globs if fnmatchcase(text, glob)]
        if len(matches) > 1:
            raise DataError(
                f"feature {name!r} matches both {matches[0]!r} and {matches[1]!r}; "
                "narrow a pattern, or name the feature exactly"
            )
        return matches[0] if matches else None

    def rule_for(self, name: Hashable) -> Rule | None:
        pattern = self.pattern_for(name)
        return None if pattern is None else self.rules[pattern]

    def reaches_into(self, name: Hashable) -> bool:
        """Whether a dotted name or glob leads into this field, if it holds a nested record."""
        if not self._parents or not isinstance(name, str):
            return False
        depth = name.count(".")
        return name in self._parents or any(
            glob.count(".") == depth and fnmatchcase(name, glob) for glob in self._parent_globs
        )

    @cached_property
    def _globs(self) -> list[str]:
        return [pattern for pattern in self.rules if is_glob(pattern)]

    @cached_property
    def _parents(self) -> frozenset[str]:
        spelled = (*self.rules, *self.labels, self.time_field, *self.learned)
        paths = [path.split(".") for path in spelled if isinstance(path, str)]
        return frozenset(".".join(path[:end]) for path in paths for end in range(1, len(path)))

    @cached_property
    def _parent_globs(self) -> list[str]:
        return [parent for parent in self._parents if is_glob(parent)]
