"""Users' text in SQL: names, and the keys that find a row's group."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from sqlglot import exp

from stream_scale.errors import ConfigError
from stream_scale.export.model_inputs import Key
from stream_scale.export.sql_terms import number
from stream_scale.export.terms import Term
from stream_scale.scalers.core.keys import NUMBER, spell

MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:T([\d:]+)(?:\.(\d+))?)?")
# With no backslash and a short exponent: dialects read the one differently, and refuse a long one.
SQL_NUMBER = NUMBER.pattern.replace(r"\d", "[0-9]").replace(r"\.", "[.]").replace("1,3", "1,2")


def identifier(name: Hashable, dialect: str) -> exp.Identifier:
    text = str(name)
    # Spark expands ${...} even inside quotes, and PostgreSQL cuts long names short.
    if (
        not text
        or "\0" in text
        or (dialect == "spark" and "${" in text)
        or (dialect == "postgres" and len(text.encode()) > 63)
    ):
        raise ConfigError(f"{dialect} cannot take {text!r} as a name")
    return exp.Identifier(this=text, quoted=True)


def literal(text: str, dialect: str) -> Any:
    if "\0" in text:
        raise ConfigError(f"the group's key {text!r} cannot be written in SQL")
    pieces = re.split(r"(?<=\$)(?=\{)", text) if dialect == "spark" else [text]
    strings: list[Any] = [exp.Literal.string(piece) for piece in pieces]
    return reduce(lambda a, b: exp.DPipe(this=a, expression=b), strings)


def group_number(cells: list[Term], keys: list[Key], dialect: str) -> Term:
    """Return the place of a row's key in `keys`, counted from 1, or 0 if it is not there."""
    found, numbers = [], []
    for cell, parts in zip(cells, zip(*keys, strict=True), strict=True):
        places = {part: place for place, part in enumerate(dict.fromkeys(parts), 1)}
        found.append(Term("shared", (Term("input", (cell,), partial(place_of, places, dialect)),)))
        numbers.append([places[part] for part in parts])
    if len(cells) == 1:
        return found[0]
    rows = [(*key, group) for group, key in enumerate(zip(*numbers, strict=True), 1)]
    return Term("shared", (Term("input", tuple(found), partial(nested, rows)),))


def nested(rows: list[tuple[int, ...]], *places: Any) -> Any:
    """Choose by each part's place in turn. A row is those places and then the group's number."""
    if not places:
        return exp.Literal.number(rows[0][0])
    by_first = defaultdict(list)
    for first, *rest in rows:
        by_first[first].append(tuple(rest))
    cases = ((exp.Literal.number(key), nested(rest, *places[1:])) for key, rest in by_first.items())
    return choice(places[0].copy(), cases, exp.Literal.number(0))


def place_of(places: dict[str, int], dialect: str, cell: Any) -> Any:
    """The column's type is not known, so a key is compared as text, as a number and as a time."""
    text, parts = exp.cast(cell, "text"), sorted(places, key=lambda part: spell(part) != part)
    ways: list[tuple[Any, Callable[[str, str], Iterable[Any]]]] = [
        (without_zone(text.copy()), time_spellings),
        (as_number(cell, dialect), number_spellings),
        (text, text_spellings),
    ]
    found: Any = exp.Literal.number(0)
    for subject, spellings in ways:
        cases = {literal(part, dialect): places[part] for part in parts if subject is text}
        for part in parts:
            for spelling in spellings(part, dialect):
                cases.setdefault(spelling, places[part])
        if cases:
            pairs = ((key, exp.Literal.number(n)) for key, n in cases.items())
            found = choice(subject, pairs, found)
    return found


def text_spellings(part: str, dialect: str) -> Iterator[Any]:
    for other in unicodedata.normalize("NFD", part), part.upper(), part.title():
        if spell(other) == spell(part):
            yield literal(other, dialect)
    if dialect == "sqlite" and part in ("true", "false"):
        yield literal("1" if part == "true" else "0", dialect)


def number_spellings(part: str, dialect: str) -> Iterator[Any]:
    if NUMBER.fullmatch(part) and abs(float(part)) < 2**53:  # Longer ids differ only as text.
        for value in float(part), float(np.float32(part)):
            if spell(value) == spell(part):
                yield exp.Var(this=number(value, dialect))


def time_spellings(part: str, dialect: str) -> Iterator[Any]:
    if moment := MOMENT.fullmatch(spell(part) or ""):
        day, clock, fraction = moment[1], moment[2] or "00:00:00", moment[3] or ""
        for digits in 0, 3, 6:
            yield literal(f"{day} {clock}.{fraction.ljust(digits, '0')}".removesuffix("."), dialect)


def without_zone(text: Any) -> Any:
    for old, new in (" UTC", ""), ("T", " "), ("Z", ""), ("+00:00", ""), ("+00", ""):
        text = exp.func("REPLACE", text, exp.Literal.string(old), exp.Literal.string(new))
    return text


def as_number(cell: Any, dialect: str) -> Any:
    """The key as a double, or null if the scaler would not take it for a number."""
    text = exp.cast(cell, "text")
    if dialect == "sqlite":
        bare = exp.func("LTRIM", text, exp.Literal.string("+-"))
        codes = ("*[^0-9.eE+-]*", "0[0-9]*", "[0-9][0-9]*[eE]*", "0*[eE]*")
        value = exp.cast(cell, "double")
        tests: list[Any] = [exp.EQ(this=cell.copy(), expression=value.copy())]
        tests += [exp.not_(exp.Glob(this=bare, expression=exp.Literal.string(c))) for c in codes]
    else:
        value = exp.cast(text.copy(), "double")
        tests = [
            exp.RegexpLike(this=text, expression=exp.Literal.string(f"^{SQL_NUMBER}$")),
            exp.Length(this=text.copy()) < 40,
        ]
    return exp.Case(ifs=[exp.If(this=exp.and_(*tests), true=value)])


def choice(subject: Any, cases: Iterable[tuple[Any, Any]], otherwise: Any) -> Any:
    ifs = [exp.If(this=key, true=result) for key, result in cases]
    return exp.Case(this=subject, ifs=ifs, default=otherwise)
