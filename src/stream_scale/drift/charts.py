"""The report's charts, as SVG. Feature names stay out of them: a plotting library reads markup."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stream_scale.drift.distances import PERCENTS
from stream_scale.panes.levels import Floats

_REFERENCE, _CURRENT, _ALARM, _INK = "#9aa7b4", "#1f6fb2", "#c2410c", "#475569"
_BAND, _SHIFTED = "#d9e2ea", "#b7791f"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "drift",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _REFERENCE,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}
_BINS = 40
_LINEAR_UP_TO = 20  # The range on show, over the middle half of the narrower side.
_DRAWABLE = 1e290


@contextmanager
def style() -> Iterator[None]:
    """Draw inside this, so that the user's own settings change nothing."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def distributions(reference: Floats, current: Floats, alarmed: bool) -> bytes:
    """Two histograms, drawn from percentiles. A side without values is left out."""
    axes = _axes(4.1)
    sides = {"reference": reference, "worst window": current}
    sides = {k: v.clip(-_DRAWABLE, _DRAWABLE) for k, v in sides.items() if not np.isnan(v[0])}
    if sides:
        edges = _bin_edges(axes, list(sides.values()))
        axes.set_xlim(edges[0], edges[-1])
        warp = axes.xaxis.get_transform().transform
        if axes.get_xscale() == "asinh":  # Its ticks crowd around 0.
            ticks, width = axes.get_xticks(), np.ptp(warp(edges))
            is_clear = (ticks == 0) | (np.abs(warp(ticks)) > width / 10)
            axes.set_xticks(ticks[is_clear & (edges[0] <= ticks) & (ticks <= edges[-1])])
        for label, percentiles in sides.items():
            shares = np.diff(np.interp(warp(edges), warp(percentiles), PERCENTS))
            if label == "reference":
                axes.stairs(shares, edges, fill=True, color=_REFERENCE, alpha=0.6, label=label)
            else:
                color = _ALARM if alarmed else _CURRENT
                axes.stairs(shares, edges, color=color, linewidth=1.6, label=label)
        axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_title("Values" if "worst window" in sides else "No values", **_TITLE)
    return _svg(axes)


class Axis:
    """Time, or window numbers if the windows have no rising times."""

    def __init__(self, starts: Sequence[datetime | None], stride: int) -> None:
        times = [start for start in starts if start is not None]
        self.is_time = len(times) == len(starts) > 1 and times == sorted(set(times))
        self.places: Any = np.array(times) if self.is_time else 1 + stride * np.arange(len(starts))

    def axes(self, title: str, width: float) -> Axes:
        axes = _axes(width)
        if self.is_time:
            locator = AutoDateLocator(minticks=2, maxticks=int(width * 1.4))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_title(f"{title} {'over time (UTC)' if self.is_time else 'by window'}", **_TITLE)
        return axes


def banded(
    title: str,
    axis: Axis,
    trace: Floats,
    alarms: Any = False,
    *,
    is_share: bool = False,
    width: float = 4.1,
) -> bytes:
    """`trace` has a figure and the edges of its band by window. Those outside are marked, and so
    are the `alarms`."""
    axes = axis.axes(title, width)
    values, low, high = np.where(np.isinf(trace), np.nan, trace).clip(-_DRAWABLE, _DRAWABLE).T
    if len(values) == 1:
        axes.bar(axis.places, high - low, 1, low, color=_BAND, label="usual")
    elif np.isfinite(low).any():
        axes.fill_between(axis.places, low, high, color=_BAND, linewidth=0, label="usual")
    axes.plot(axis.places, values, color=_CURRENT, linewidth=1.1, marker="." * (len(values) < 30))
    marked = (values < low) | (values > high) | alarms
    axes.plot(axis.places[marked], values[marked], ".", color=_ALARM, markersize=5)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif np.isfinite(values + low + high).any():
        # A wild window must not flatten the band into a line.
        usual = np.nanmax(np.abs([low, high]))
        if np.nanmax(np.abs(values)) > _LINEAR_UP_TO / 4 * usual > 1e-290:
            axes.set_yscale("asinh", linear_width=usual / 2)
            axes.set_yticks([], minor=True)
    if np.isfinite(low).any():
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.95))
    return _svg(axes)


def scores(axis: Axis, values: Floats, broken: Any) -> bytes:
    axes, places = axis.axes("Highest score", 6.1), axis.places
    top = max(1.5, 1.2 * float(values.max()))
    axes.set_yscale("asinh", linear_width=1)
    ticks = [tick for tick in (0, 1, 3, 10, 100, 10_000) if tick <= top]
    axes.set_yticks(ticks, map(str, ticks))
    axes.set_yticks([], minor=True)
    axes.set_ylim(0, top)
    axes.axhline(1, color=_ALARM, linewidth=0.8, linestyle="--")
    axes.plot(places, values, color=_CURRENT, linewidth=1.1, marker="." * (len(values) < 9))
    shifted = (values > 1) & ~broken
    axes.plot(places[shifted], values[shifted], ".", color=_SHIFTED, markersize=6, label="shifted")
    axes.plot(places[broken], values[broken], "x", color=_ALARM, markersize=4, label="broken")
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95))
    return _svg(axes)


_TITLE: dict[str, Any] = {"loc": "left", "fontsize": 9}


def _bin_edges(axes: Axes, sides: list[Floats]) -> Floats:
    """Bins over the 1st to 99th percentiles, on a log-like axis if one side would be a sliver."""
    low, high = min(side[1] for side in sides), max(side[-2] for side in sides)
    narrowest = min((width for side in sides if (width := side[75] - side[25])), default=np.inf)
    nearest = min(abs(side[50]) for side in sides)
    if high - low > _LINEAR_UP_TO * narrowest and high - low > 5 * nearest:
        unit = 10 ** np.floor(np.log10(max(narrowest, (high - low) / 1e12)))
        axes.set_xscale("asinh", linear_width=unit)
        axes.set_xticks([], minor=True)
    scale = axes.xaxis.get_transform()
    start, end = scale.transform(np.array([low, high]))
    # The margin also keeps round values, which may be repeated ones, off the bins' edges.
    margin = max((end - start) * 0.0713, abs(end) * 1e-9) if end > start else max(abs(end), 1) / 9
    edges = np.linspace(start - margin, end + 1.03 * margin, _BINS + 1)
    return scale.inverted().transform(edges)


def _axes(width: float) -> Axes:
    """Fixed margins: finding them would take longer than drawing."""
    return Figure(figsize=(width, 2)).add_axes((0.6 / width, 0.2, 1 - 0.75 / width, 0.66))


def _svg(axes: Axes) -> bytes:
    stream, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()
