"""The HTML report."""

import base64
import math
from datetime import timedelta
from importlib.resources import files

import jinja2

from stream_scale.drift import charts
from stream_scale.drift.reasons import percent
from stream_scale.drift.report import ADVICE
from stream_scale.drift.verdicts import Verdicts
from stream_scale.errors import counted

CHARTED = 30


def render(history: Verdicts, source: str) -> str:
    monitor, drifted, points = history.monitor, history.drifted, history.points
    baseline = monitor.judge.features.baseline
    places = {name: place for place, name in enumerate(history.features)}
    named = dict.fromkeys([*history.broken, *drifted, *history.ranking])
    ranking = [name for name in named if name in places]
    axis, traces = charts.Axis(points.starts, points.stride), points.features()
    pictures, overview, volume = {}, None, None
    with charts.style():
        for name in ranking[:CHARTED]:
            worst, trace = history.worst[name].feature, traces[:, places[name]]
            reference = baseline.summary.percentiles[places[name]]
            pictures[name] = {
                "The mean in each window, against its usual band": charts.banded(
                    "Mean", axis, trace[:, 1:4], trace[:, 0] > 1
                ),
                "The missing share in each window, against its usual band": charts.banded(
                    "Missing", axis, trace[:, 4:], is_share=True
                ),
                "The reference distribution against that of the worst window": charts.distributions(
                    reference, worst.percentiles, worst.score > 1
                ),
            }
        if history.windows > 1:
            overall = points.overall()
            overview = charts.scores(axis, overall[:, 0], overall[:, 1] > 0)
            if isinstance(monitor.window_size, timedelta):
                volume = charts.banded(
                    "Records", axis, overall[:, 2:], overall[:, 2] == 0, width=6.1
                )

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": _number,
        "percent": lambda share: "" if math.isnan(share) else percent(share),
        "count": "{:,}".format,
        "time": "{:%Y-%m-%d %H:%M:%S} UTC".format,
        "svg": lambda data: f"data:image/svg+xml;base64,{base64.b64encode(data).decode()}",
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        history=history,
        monitor=monitor,
        source=source,
        drifted=set(drifted),
        broken=set(history.broken),
        alarms=[name for name in named if history.alarms[name]],
        advice=ADVICE,
        counted=counted,
        learned=baseline.summary.records,
        volume=volume,
        ranking=ranking,
        pictures=pictures,
        overview=overview,
    )


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value).replace("inf", "∞")
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0:.3g}"
