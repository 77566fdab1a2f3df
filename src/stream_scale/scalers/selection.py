"""Which fields a scaler treats as features, and by which rule."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stream_scale.errors import DataError
from stream_scale.scalers.core.rules import Rule
from stream_scale.scalers.spelling import Glob, fold, is_glob

__all__ = ["MAX_DEPTH", "RAW_SUFFIX", "Selection", "is_glob", "list_of"]

RAW_SUFFIX = "_raw"
MAX_DEPTH = 32  # Objects within a record that lie inside one another.
_POSITION = re.compile(r"(.+)\[\d+\]", re.DOTALL)


def list_of(name: Hashable) -> str | None:
    """Return `emb` for `emb[3]`, and None for a name that is no position in a list."""
    found = isinstance(name, str) and name.endswith("]") and _POSITION.fullmatch(name)
    return found[1] if found else None


@dataclass(frozen=True, eq=False)
class Selection:
    """The field plan: what each field of a record is to a scaler, whatever the format.

    `rules` has the names and globs. The `by` and `ignored` fields are never features. A job adds
    its `time_field`, and the `watched` fields whose values it wants as labels. A frozen scaler adds
    the features that it has `learned`, and whether it `passes_unknown` ones. Names that are `apart`
    were seen beside the one that they seem to respell. A plan that is `narrow` looks into an object
    only where a name leads, as format 1 did. If it `fills` gaps, `own_fills` has
    the rules of features whose fill differs from that of their glob or list.

    Every method takes a field's dotted name as the record spells it.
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
    apart: frozenset[Any] = frozenset()
    is_frozen: bool = False
    narrow: bool = False
    fills: bool = False
    own_fills: Mapping[Any, Rule] = field(default_factory=dict)

    def feature_for(self, name: Hashable) -> Any:
        """Return the feature that a field is if it holds a number, or None if it passes.

        A respelling stands for its feature only where that has no value, which the scaler judges.
        """
        for feature in (*self.respelt(name), name):
            rule = self.rule_for(feature)
            if rule is not None and (
                feature in self.learned or not (self.passes_unknown and rule.needs_values)
            ):
                return feature
        return None

    def label_for(self, name: Hashable) -> Any:
        """Return which of `labels` a field is, or None."""
        return name if name in self.labels else self._among(self.labels, name)

    def is_time(self, name: Hashable) -> bool:
        return name == self.time_field or self._among((self.time_field,), name) is not None

    def holds_numbers(self, name: Hashable) -> bool:
        """Whether a field is known to be a feature, so that text in it is a fault."""
        return any(self.is_named(f) or f in self.learned for f in (name, *self.respelt(name)))

    def points_into(self, name: Hashable) -> bool:
        """Whether a path through this field is spelled out."""
        return isinstance(name, str) and fold(name) in self._parents

    def reaches_into(self, name: Hashable) -> bool:
        """Whether anything inside this field may be needed, if it holds an object."""
        if self.points_into(name):
            return True
        if self.is_key(name):
            return False
        text = str(name)
        if self.narrow:
            depth = text.count(".") + 1
            paths = (glob.pattern.split(".") for glob in self._globs)
            return any(len(p) > depth and Glob(".".join(p[:depth])).matches(text) for p in paths)
        return any(glob.leads_into(text) for glob in self._globs)

    def spreads(self, name: Hashable) -> bool:
        """Whether a list in this field holds a feature at each position, named `name[0]` and on."""
        return isinstance(name, str) and fold(name) in self._lists and not self.is_key(name)

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """The fields that are read as they stand: the group keys, and those watched."""
        return tuple(dict.fromkeys([*self.by, *self.watched]))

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
        plain = self.patterns == ("*",) and not (
            self.by or self.ignored or self.keep_raw or self.own_fills
        )
        return self.rules["*"] if plain else None

    def is_named(self, name: Hashable) -> bool:
        """Whether the feature is selected by its exact name, or by that of its list."""
        whole = list_of(name)
        if name in self.rules:  # `x[10]` looks like a glob, unless it is a position.
            return whole is not None or not is_glob(name)
        return whole is not None and whole in self.rules and not is_glob(whole)

    def pattern_for(self, name: Hashable) -> Any:
        """Return the name or glob that selects a feature of exactly this name, or None."""
        if self.is_key(name):
            return None
        if name in self.rules:
            return name
        if self.is_named(name):
            return list_of(name)
        text = str(name)
        kept_copy = self.keep_raw and text.endswith(RAW_SUFFIX)
        if kept_copy and self.pattern_for(text.removesuffix(RAW_SUFFIX)) is not None:
            return None
        matches = [glob.pattern for glob in self._globs if glob.matches(text)]
        if len(matches) > 1:
            raise DataError(
                f"feature {name!r} matches both {matches[0]!r} and {matches[1]!r}; "
                "narrow a pattern, or name the feature exactly"
            )
        return matches[0] if matches else None

    def rule_for(self, name: Hashable) -> Rule | None:
        pattern = self.pattern_for(name)
        return None if pattern is None else self.own_fills.get(name, self.rules[pattern])

    def respelt(self, name: Hashable) -> tuple[str, ...]:
        """Return the features whose names this one spells in another way."""
        if not isinstance(name, str) or self._is_itself(name) or self.is_key(name):
            return ()
        if known := self._feature_spellings.get(fold(name)):
            return known
        if (whole := list_of(name)) is not None:
            lists = [] if self._is_itself(whole) else self._feature_spellings.get(fold(whole), ())
            return tuple(each + name[len(whole) :] for each in lists if self.is_named(each))
        if self.narrow or any(glob.matches(name) for glob in self._globs):
            return ()
        open_globs = (
            g for g in self._globs if not (self.is_frozen and self.rules[g.pattern].needs_values)
        )
        spelled = dict.fromkeys(glob.respelt(name) for glob in open_globs)
        return tuple(each for each in spelled if each and self.pattern_for(each) is not None)

    def _is_itself(self, name: Hashable) -> bool:
        return (
            name in self.learned or name in self.rules or name in self.apart or self.is_named(name)
        )

    def is_key(self, name: Hashable) -> bool:
        if name in self.by or name in self.ignored:
            return True
        return not self._is_itself(name) and self._among(self.by + self.ignored, name) is not None

    def _among(self, names: tuple[Any, ...], name: Hashable) -> str | None:
        """A field that is a feature under its own name respells no other."""
        if not names or not isinstance(name, str):
            return None
        found = [each for each in self._other_spellings.get(fold(name), ()) if each in names]
        if len(found) != 1:
            return None
        is_feature_too = self._is_itself(found[0]) and found[0] not in self.by
        return found[0] if is_feature_too or not self._is_itself(name) else None

    @cached_property
    def _globs(self) -> list[Glob]:
        return [Glob(pattern) for pattern in self.rules if is_glob(pattern)]

    @cached_property
    def _features(self) -> list[Any]:
        return [*(name for name in self.rules if self.is_named(name)), *self.learned]

    @cached_property
    def _feature_spellings(self) -> dict[str, tuple[str, ...]]:
        return spellings_of(self._features)

    @cached_property
    def _other_spellings(self) -> dict[str, tuple[str, ...]]:
        return spellings_of([*self.labels, *self.ignored, self.time_field])

    @cached_property
    def _lists(self) -> frozenset[str]:
        """A name that has held a single number holds no list."""
        names = (list_of(name) or (name not in self.learned and name) for name in self._features)
        return frozenset(fold(name) for name in set(names) if isinstance(name, str))

    @cached_property
    def _parents(self) -> frozenset[str]:
        spelled = (*self.rules, *self.labels, self.time_field, *self.learned)
        paths = [path.split(".") for path in spelled if isinstance(path, str) and "." in path]
        parents = {".".join(path[:end]) for path in paths for end in range(1, len(path))}
        return frozenset(map(fold, parents))


def spellings_of(names: Iterable[Any]) -> dict[str, tuple[str, ...]]:
    """Return the names by what they fold to."""
    found: dict[str, tuple[str, ...]] = {}
    for name in sorted({name for name in names if isinstance(name, str)}):
        found[fold(name)] = (*found.get(fold(name), ()), name)
    return found
