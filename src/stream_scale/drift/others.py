"""The alarms that are about more than one feature's values."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from stream_scale.drift.categories import CategoryBands
from stream_scale.drift.correlations import CorrelationBands
from stream_scale.drift.findings import Finding
from stream_scale.drift.precedent import Precedent, Setting
from stream_scale.drift.report import FeatureDrift
from stream_scale.drift.scope import Scope
from stream_scale.drift.segments import find_in_segments, segment_name
from stream_scale.drift.values import ValueBands
from stream_scale.drift.windows import Span
from stream_scale.panes.history import PaneHistory


def find_others(
    precedent: Precedent,
    scope: Scope,
    sums: PaneHistory,
    span: Span,
    setting: Setting,
    features: Mapping[Any, FeatureDrift],
) -> dict[Any, Finding]:
    """Volume, categories, segments and correlations, by the names that a report gives them.

    A correlation is left out where one of its features has an alarm that explains it.
    """
    centre, history = setting.centre, precedent.history
    found: dict[Any, Finding | None] = {}
    volume = precedent.volume_bands(setting)
    # Where many records came late, this window has some of another's.
    if volume and scope.volume and centre is not None and span.late <= span.records / 10:
        found[scope.volume] = volume.find(span.records, centre)
    for field, name in scope.categories.items():
        own = history.categories[field]
        mix = precedent.bands(("mix", field), own.table, setting, partial(CategoryBands, own))
        found[name] = mix.find(sums.categories[field], span.records, centre)
    alarmed = {name for name, feature in features.items() if feature.score > 1}
    explained = set(alarmed)
    for fields, segments in history.segments.items():
        if (table := segments.table).keys and table.columns:
            pane = sums.segments[fields].table.total()[: len(table.keys)]
            bands = precedent.bands(("by", fields), table, setting, partial(ValueBands, table))
            each = find_in_segments(table, bands, pane, centre, features, alarmed)
            found |= {segment_name(fields, *cell): finding for cell, finding in each.items()}
            explained.update(name for _, name in each)
    if history.pairs.columns:
        pairs = precedent.bands("pairs", history.pairs, setting, partial(CorrelationBands, history))
        for pair, finding in pairs.find(sums, centre).items():
            if all(name in features and name not in explained for name in pair):
                found[" ~ ".join(map(str, pair))] = finding
    return {name: finding for name, finding in found.items() if finding is not None}
