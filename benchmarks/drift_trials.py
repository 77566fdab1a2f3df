"""Ordinary windows of a real stream, and the same windows with a fault put in.

Every other week is the reference, so that it covers the seasons, and the rest are checked.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

import stream_scale as ss
from benchmarks.drift_streams import Stream

Window = int | timedelta
ORDINARY = "ordinary"
# Each takes a window, its stream, a feature and a generator. It gives the faulty window and the
# name that an alarm must hold, or None if the stream has no place for such a fault.
Fault = Callable[[pd.DataFrame, Stream, str, np.random.Generator], tuple[pd.DataFrame, str] | None]


def some(window: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    """That share of the rows, at random, and at least one."""
    return rng.permutation(len(window)) < max(round(share * len(window)), 1)


def unit(window, stream, name, rng):
    return window.assign(**{name: window[name] * 60.0}), name


def stuck(window, stream, name, rng):
    return window.assign(**{name: float(window[name].median())}), name


def sentinels(window, stream, name, rng):
    return window.assign(**{name: window[name].mask(some(window, 0.03, rng), -9999)}), name


def nulls(window, stream, name, rng):
    return window.assign(**{name: window[name].mask(some(window, 0.5, rng))}), name


def renamed(window, stream, name, rng):
    return window.rename(columns={name: f"{name}_v2"}), f"{name}_v2"


def collapse(window, stream, name, rng):
    return window[some(window, 0.05, rng)], "volume"


def new_category(window, stream, name, rng):
    if field := stream.category:
        return window.assign(**{field: window[field].mask(some(window, 0.1, rng), "new")}), field
    return None


def broken_segment(window, stream, name, rng):
    """The segment nearest to 4% of the records changes its unit."""
    if field := stream.segment:
        key = (stream.frame[field].value_counts(normalize=True) - 0.04).abs().idxmin()
        scaled = window[name].mask(window[field] == key, window[name] * 60.0)
        if (window[field] == key).any():
            return window.assign(**{name: scaled}), f"{name}[{field}={key}]"
    return None


def broken_correlation(window, stream, name, rng):
    if stream.pair:
        name = stream.pair[0]
        return window.assign(**{name: rng.permutation(window[name].to_numpy())}), name
    return None


FAULTS: dict[str, Fault] = {
    "a unit 60 times as small": unit,
    "a stuck value": stuck,
    "3% of -9999": sentinels,
    "50% new nulls": nulls,
    "a renamed field": renamed,
    "volume down 95%": collapse,
    "a new category in 10%": new_category,
    "one segment's unit": broken_segment,
    "a broken correlation": broken_correlation,
}


@dataclass
class Trial:
    stream: Stream
    window: Window

    def __post_init__(self) -> None:
        frame = self.stream.frame
        weeks = (frame["time"] - frame["time"].iloc[0].floor("D")).dt.days // 7
        self.reference, self.live = frame[weeks % 2 == 0], frame[weeks % 2 == 1]
        if isinstance(self.window, int):
            numbers = np.arange(len(self.live)) // self.window
        else:
            numbers = self.live["time"].dt.floor(self.window)
        windows = [each for _, each in self.live.groupby(numbers)][:-1]  # The last is cut short.
        self.ordinary = [each for each in windows if self.stream.is_ordinary(each)]

    def cases(self, fault: str, most: int) -> Iterator[tuple[pd.DataFrame, str]]:
        """Up to `most` windows, spread evenly. An ordinary window has no name to be found."""
        rng, targets = np.random.default_rng(0), self.stream.targets
        places = np.unique(np.linspace(0, len(self.ordinary) - 1, most).round().astype(int))
        for turn, window in enumerate(self.ordinary[place] for place in places):
            if fault == ORDINARY:
                yield window, ""
            elif fault == "volume down 95%" and isinstance(self.window, int):
                return
            elif case := FAULTS[fault](window, self.stream, targets[turn % len(targets)], rng):
                yield case

    def monitor(self) -> ss.DriftMonitor:
        stream, reference = self.stream, self.reference
        watch, segment = ([name] if name else [] for name in (stream.category, stream.segment))
        profile = ss.Profile(stream.features, watch=watch, segment=segment)
        profile.learn_many(reference, reference["time"].dt.tz_localize(None))
        return ss.DriftMonitor(profile.snapshot(), self.window)

    def check(self, monitor: ss.DriftMonitor, window: pd.DataFrame) -> ss.DriftReport:
        """One window as it would be judged amid the stream."""
        monitor.reset(at_edge=True)
        times = window["time"].dt.tz_localize(None)
        reports = monitor.update_many(window, times)
        if not isinstance(self.window, int):
            reports += monitor.advance(times.iloc[0].floor(self.window) + self.window)
        (report,) = reports
        return report

    def alarms(self, monitor: ss.DriftMonitor, fault: str, most: int) -> list[bool]:
        """Whether an ordinary window has any alarm, or whether a fault is named."""
        return [
            any(name in alarm for alarm in self.check(monitor, window).drifted)
            for window, name in self.cases(fault, most)
        ]
