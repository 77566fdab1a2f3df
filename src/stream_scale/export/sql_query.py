"""A frozen scaler as one SELECT."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from sqlglot import exp

from stream_scale.errors import ConfigError
from stream_scale.export import formulas
from stream_scale.export.model_inputs import Key, ModelInput, exported_inputs, group_keys
from stream_scale.export.overflow import STRICT_DIALECTS, guarded
from stream_scale.export.sql_keys import group_number, identifier
from stream_scale.export.sql_terms import ROW, Renderer
from stream_scale.export.terms import Term
from stream_scale.scalers import FrozenScaler

MAX_TABLE_BYTES = 20_000_000  # Of stored ranks. Their query is 6 to 20 times as long.


def query(frozen: FrozenScaler, dialect: str, table: str, keep: Sequence[str]) -> str:
    features = exported_inputs(frozen)
    keys = group_keys(features)
    names = [*keep, *(str(feature.name) for feature in features)]
    check_names(names, dialect)
    if sum(stored_size(feature, keys) for feature in features) > MAX_TABLE_BYTES:
        raise ConfigError(
            "this scaler's mappings take over 20 MB, which is too much for one query; "
            "use fewer groups, or a kind without ranks"
        )

    def column(name: Hashable, read: Callable[[Any], Any] = lambda cell: cell) -> Term:
        return Term("input", value=lambda: read(exp.column(identifier(name, dialect), table=ROW)))

    group = None
    if keys:
        group = group_number([column(name) for name in frozen.selection.by], keys, dialect)
    renderer = Renderer(dialect, group)
    cells = [*map(column, keep)]
    cells += [column(feature.name, partial(as_double, dialect)) for feature in features]
    results = results_of(cells, features, keys, dialect)
    if max(map(renderer.depth, results)):  # Only the innermost query sees the table.
        results = results_of([Term("shared", (cell,)) for cell in cells], features, keys, dialect)
    aliases = [identifier(name, dialect) for name in names]
    select = layered(renderer, list(zip(results, aliases, strict=True)), source(table, dialect))
    return f"-- stream_scale snapshot {frozen.id}\n{select.sql(dialect, copy=False, pretty=True)}\n"


def stored_size(feature: ModelInput, keys: list[Key]) -> int:
    """A group with no mapping of its own repeats the overall one."""
    own = sum(len(str(fit.state)) for fit in feature.groups.values())
    return own + len(str(feature.overall.state)) * (1 + len(keys) - len(feature.groups))


def results_of(
    cells: list[Term], features: list[ModelInput], keys: list[Key], dialect: str
) -> list[Term]:
    """Return the kept cells, which come first, and then the features scaled."""
    results, rows = list(cells), defaultdict(list)
    for place, feature in enumerate(features, len(cells) - len(features)):
        fits = [feature.overall, *(feature.groups.get(key, feature.overall) for key in keys)]
        results[place] = x = formulas.filled(cells[place], [fit.fill for fit in fits])
        if feature.rule.norm:
            rows[feature.rule].append(place)
        else:
            results[place] = formulas.mapped(x, [fit.state for fit in fits])
    for rule, places in rows.items():
        scaled = formulas.normalized([results[place] for place in places], rule.norm)
        for place, result in zip(places, scaled, strict=True):
            results[place] = result
    return guarded(results) if dialect in STRICT_DIALECTS else results


def layered(renderer: Renderer, columns: list[tuple[Term, Any]], table: Any) -> Any:
    """Each subquery works out the shared terms of its depth, and hands on those still needed."""
    depth = max(renderer.depth(result) for result, _ in columns)
    outermost = select = exp.Select(
        expressions=[
            exp.alias_(renderer.render(result), name, copy=False) for result, name in columns
        ]
    )
    layers: list[tuple[Any, Any]] = []
    for level in range(depth, 0, -1):
        needed, renderer.used = renderer.used, {}
        steps = [each.arguments[0] if renderer.depth(each) == level else each for each in needed]
        inner = exp.Select(
            expressions=[
                exp.alias_(renderer.render(step), renderer.name(each), copy=False)
                for step, each in zip(steps, needed, strict=True)
            ]
        )
        if renderer.dialect in ("postgres", "sqlite"):
            inner.offset(0, copy=False)  # Or the planner would paste each term into every use.
        name = exp.to_identifier(f"stream_scale_step_{level}")
        layers.insert(0, (name, inner))
        select.from_(exp.table_(name, alias=ROW), copy=False)
        select = inner
    select.from_(table, copy=False)
    for name, layer in layers:  # As a WITH clause, since SQLite's parser limits nesting.
        outermost.with_(exp.TableAlias(this=name.copy()), layer, copy=False)
    return outermost


def as_double(dialect: str, cell: Any) -> Any:
    double = exp.cast(cell, "double")
    if dialect != "sqlite":
        return double
    # SQLite would read any text as 0, such as the empty cells of an imported CSV file.
    is_number = exp.EQ(this=cell.copy(), expression=double.copy())
    return exp.Case(ifs=[exp.If(this=is_number, true=double)])


def source(table: str, dialect: str) -> Any:
    parts = table.split(".")
    if len(parts) > 3 or not all(parts):
        raise ConfigError(
            f"the table must be NAME, SCHEMA.NAME or CATALOG.SCHEMA.NAME, not {table!r}"
        )
    *rest, name = (identifier(part, dialect) for part in parts)
    catalog, schema = [None, None, *rest][-2:]
    return exp.table_(name, schema, catalog, alias=ROW)


def check_names(names: list[str], dialect: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        # Two names that an engine takes for one would be given the same column, in silence.
        same = name if dialect in ("postgres", "snowflake") else name.lower()
        if same in seen:
            raise ConfigError(f"in {dialect}, {seen[same]!r} and {name!r} would be one column")
        seen[same] = name
