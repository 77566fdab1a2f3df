"""Renders terms as SQL. A variant is a group, and a shared term is a column of a subquery."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from sqlglot import exp

from stream_scale.export.lines import Line
from stream_scale.export.terms import Term

ROW = "t"  # The alias of the table, and of each subquery.
BRANCHES = 6  # Of each step of a search. With two, it would nest too deep for SQLite's parser.
COMPARISONS = {"<": exp.LT, "<=": exp.LTE, "=": exp.EQ}
ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div}
FUNCTIONS = {"abs": exp.Abs, "sqrt": exp.Sqrt, "log": exp.Ln, "exp": exp.Exp}


class Renderer:
    """An input's `value` makes its SQL from that of its arguments. `group` numbers the variants.

    `used` gathers the shared terms that were referred to, for the subquery that must supply them.
    """

    def __init__(self, dialect: str, group: Term | None) -> None:
        self.dialect, self.group = dialect, group
        self.used: dict[Term, None] = {}
        self.depth = cache(self._depth)
        self._names: dict[Term, str] = {}

    def name(self, column: Term) -> str:
        return self._names.setdefault(column, f"c{len(self._names)}")

    def _depth(self, step: Term) -> int:
        """How many subqueries must lie under the one that uses a term."""
        needs = list(step.arguments)
        if (
            self.group is not None
            and step.operation in ("constant", "line")
            and len(step.value) > 1
        ):
            needs.append(self.group)
        return max(map(self.depth, needs), default=0) + (step.operation == "shared")

    def render(self, step: Term) -> Any:
        operation = step.operation
        if operation == "shared":
            self.used[step] = None
            return exp.column(self.name(step), table=ROW)
        if operation == "constant":
            return self._by_group([number(each, self.dialect) for each in step.value.tolist()])
        parts = [self.render(argument) for argument in step.arguments]
        if operation == "input":
            return step.value(*parts)
        if operation == "line":
            x = parts[0].sql(self.dialect)
            return self._by_group([self._height(x, line) for line in step.value])
        if operation == "where":
            return exp.Case(ifs=[exp.If(this=parts[0], true=parts[1])], default=parts[2])
        if operation in FUNCTIONS:
            return FUNCTIONS[operation](this=parts[0])
        if operation in COMPARISONS:
            return COMPARISONS[operation](this=parts[0], expression=parts[1])
        pair = {"row sum": "+", "row max": "greatest"}.get(operation, operation)
        return balanced(partial(self._join, pair), parts)

    def _join(self, operation: str, left: Any, right: Any) -> Any:
        if operation in ARITHMETIC:
            # `typed` keeps a division as it is written, with no casts around it.
            options = {"typed": True} if operation == "/" else {}
            return exp.Paren(this=ARITHMETIC[operation](this=left, expression=right, **options))
        # The formulas do not mind what becomes of a null here, so each engine keeps its own way.
        native = self.dialect in ("duckdb", "postgres", "spark")
        function = exp.Greatest if operation == "greatest" else exp.Least
        return function(this=left, expressions=[right], ignore_nulls=native)

    def _by_group(self, choices: list[str]) -> Any:
        if len(choices) == 1:
            return exp.Var(this=choices[0])
        assert self.group is not None
        group = self.render(self.group).sql(self.dialect)
        return exp.Var(this=search(group, [str(place) for place in range(len(choices))], choices))

    def _height(self, x: str, line: Line) -> str:
        spell = partial(number, dialect=self.dialect)
        columns = (
            each.tolist() for each in (line.knots, line.at, line.after, line.rise, line.width)
        )
        knots, cells = [""], [spell(line.before)]
        for knot, at, after, rise, width in zip(*columns, strict=True):
            distance = f"({x} - {spell(knot)})"
            if math.ulp(knot) < width * 1e-290:  # PostgreSQL refuses a quotient that underflows.
                least = spell(width * 1e-290)
                distance = f"CASE WHEN {distance} < {least} THEN 0 ELSE {distance} END"
            cell = spell(after) + (
                f" + {distance} / {spell(width)} * {spell(rise)}" if rise else ""
            )
            if at != after:
                cell = f"CASE WHEN {x} = {spell(knot)} THEN {spell(at)} ELSE {cell} END"
            knots.append(spell(knot))
            cells.append(cell)
        return search(x, knots, cells)


def search(x: str, starts: Sequence[str], choices: Sequence[str]) -> str:
    """Search for the last choice that starts at or below `x`, or else the first.

    It holds only numbers, and is the same in every dialect. As text it takes a tenth of the memory.
    """
    if len(choices) == 1:
        return choices[0]
    size = -(-len(choices) // BRANCHES)
    firsts = range(0, len(choices), size)
    *lower, last = (search(x, starts[at : at + size], choices[at : at + size]) for at in firsts)
    cases = zip(firsts[1:], lower, strict=True)
    whens = " ".join(f"WHEN {x} < {starts[at]} THEN {low}" for at, low in cases)
    return f"CASE {whens} ELSE {last} END"


def balanced(join: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    """Join in pairs, since every engine limits the depth of an expression."""
    half = len(parts) // 2
    return join(balanced(join, parts[:half]), balanced(join, parts[half:])) if half else parts[0]


def number(value: float, dialect: str) -> str:
    """Spell a double so that it is read back exactly. Without an exponent it would be a decimal."""
    if dialect == "sqlite" and not math.isfinite(value):
        return "NULL" if math.isnan(value) else "9e999" if value > 0 else "(-9e999)"
    if not math.isfinite(value):
        spelled = exp.Literal.string("NaN" if math.isnan(value) else str(value))
        return exp.cast(spelled, "double").sql(dialect)
    digits = repr(float(value))
    if dialect == "sqlite" and not (value.is_integer() and abs(value) < 1e15):
        digits = f"{value:.17e}"  # SQLite now and then misreads the shortest spelling.
    digits = digits if "e" in digits else digits.removesuffix(".0") + "e0"
    return f"({digits})" if digits.startswith("-") else digits
