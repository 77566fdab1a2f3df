# cython: boundscheck=False
"""The features of one stream of records: all of a scaler's, or one group's."""

from __future__ import annotations

import cython

if not cython.compiled:
    from stream_scale.scalers.core.clock import Clock
    from stream_scale.scalers.core.exact_window import ExactWindow
    from stream_scale.scalers.core.features import FadingFeature, Feature
    from stream_scale.scalers.core.filled import FilledFeature
    from stream_scale.scalers.core.pane_window import PaneWindow
    from stream_scale.scalers.core.rules import Rule
    from stream_scale.scalers.core.scheduled import ScheduledFeature
    from stream_scale.scalers.core.time_window import TimeWindow
    from stream_scale.scalers.core.timeline import Timeline


class Bank(Clock):
    """Features stand in the places that `Slots` gave them, which are the same in every bank.

    A place far beyond the list's end is `scattered`, so a bank's size follows its own features.
    """

    scattered: dict[int, Feature | None] | None

    def __init__(self, windows: tuple[float, ...]) -> None:
        Clock.__init__(self, windows)
        self.features: list[Feature | None] = []
        self.stamp = 0  # For a group: the overall count of records when it last learned.

    def get(self, index: cython.Py_ssize_t) -> Feature:
        """Return the feature in this place, or None."""
        if 0 <= index < len(self.features) and self.features[index] is not None:
            return cython.cast(Feature, self.features[index])
        return cython.cast(Feature, None if self.scattered is None else self.scattered.get(index))

    def ensure(self, index: cython.Py_ssize_t, rule: Rule) -> Feature:
        feature: Feature = self.get(index)
        if feature is None:
            feature = new_feature(rule, self)
            if rule.middle is not None:
                feature = FilledFeature(feature, new_feature(rule.middle, self))
            self.put(index, feature)
        return feature

    def put(self, index: cython.Py_ssize_t, feature: Feature | None) -> cython.Py_ssize_t:
        if self.scattered is not None and index in self.scattered:
            self.scattered[index] = feature
        elif index <= len(self.features) + 16:
            while len(self.features) <= index:
                self.features.append(None)
            self.features[index] = feature
        else:
            if self.scattered is None:
                self.scattered = {}
            self.scattered[index] = feature
        return 0

    def places(self) -> list[int]:
        """Return the places that hold a feature."""
        near = [index for index in range(len(self.features)) if self.features[index] is not None]
        return near + [index for index, far in (self.scattered or {}).items() if far is not None]

    def end_batch(self, rows: cython.longlong) -> cython.void:
        """Bring the working mappings up to date."""
        for timeline in self.timelines:
            cython.cast(Timeline, timeline).end_batch(rows)
        for features in (self.features, (self.scattered or {}).values()):
            for feature in features:
                if feature is not None:
                    cython.cast(Feature, feature).settle()


@cython.cfunc
def new_feature(rule: Rule, clock: Clock) -> Feature:
    if rule.half_life:
        return FadingFeature(rule)
    if rule.by_time:
        return TimeWindow(rule, clock.timeline(rule.window))
    if rule.window:
        return PaneWindow(rule) if rule.costly else ExactWindow(rule)
    return ScheduledFeature(rule) if rule.costly else Feature(rule)
