"""Reads columns of numbers as people write them: `1.234,5`, `$60,000`, `(12)`, `7%`, `NA`."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from stream_scale.records.files.columns import count, has_any, matches, where
from stream_scale.records.files.options import DecimalMark

MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", r"\n"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
)
_BOOLEANS = ["false", "true"]
_CURRENCIES = "$€£¥₹₩₽₺₪"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUPERS = _SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_MINUSES = "\N{MINUS SIGN}\N{EN DASH}-"
_SIGNS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_SAMPLE = 256


def _pattern(decimal: str, thousands: str) -> str:
    gap, money, sign = f"[{_SPACES}]*", f"[{_CURRENCIES}]", f"[+{_MINUSES}]"
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_GROUPERS}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if thousands == "," else ""
    digits = rf"((\d+|{grouped}{lakhs})([{decimal}]\d*)?|[{decimal}]\d+)"
    amount = f"({money}{gap}{digits}|{digits}({gap}{money})?)"
    forms = (
        rf"{sign}?{digits}([eE][-+]?\d+|{gap}%)",
        f"{sign}?{gap}{amount}",
        f"{money}{gap}{sign}{digits}",
        f"{amount}[{_MINUSES}]",
        rf"\({amount}\)",
        rf"{money}{gap}\({digits}\)",
    )
    return f"^({'|'.join(forms)})$"


_NUMBER = {mark: _pattern(*signs) for mark, signs in _SIGNS.items()}
_INFINITY = r"^(?i:[-+]?inf(inity)?)$"
_CODE = r"^0\d+$"
_NUMBER_WORD = re.compile(f"{_INFINITY}|(?i:true|false)$", re.ASCII)
_BARE = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


@cache
def _compiled() -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII) for pattern in _NUMBER.values()]


def without_missing(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Trim the cells, and turn the words for a missing value into nulls."""
    cells = pc.utf8_trim_whitespace(cells)
    words = pa.array([*MISSING, *missing], pa.string())
    is_missing = pc.is_in(pc.ascii_lower(cells), pc.ascii_lower(words))
    return pc.if_else(is_missing, None, cells) if count(is_missing) else cells


def survey(cells: pa.Array, missing: Sequence[str], codes: bool) -> tuple[int, list[str]]:
    """Return how many of a sample of a column's values are numbers, and those that are not.

    With `codes`, digits with leading zeros, such as `00123`, are not.
    """
    values = cells if not missing and _are_numbers(cells[:16]) else without_missing(cells, missing)
    values = values.drop_null()
    values = without_missing(values[:: max(len(values) // _SAMPLE, 1)], missing).drop_null()
    if _are_numbers(values) and not (codes and count(matches(values, _CODE))):
        return len(values), []
    words = [
        cell
        for cell in values.to_pylist()
        if not is_number(cell) or (codes and re.match(_CODE, cell))
    ]
    return len(values) - len(words), words


def _are_numbers(cells: pa.Array) -> bool:
    values = read_bare(cells, "point")
    return values is not None and count(pc.is_finite(values)) > 0


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    if _BARE.fullmatch(cell) or _NUMBER_WORD.match(cell := cell.strip()):
        return True
    return any(map(str.isdigit, cell)) and any(pattern.match(cell) for pattern in _compiled())


def shown_mark(cells: pa.Array) -> DecimalMark | None:
    """Return the decimal mark shown by the cells that can be read in only one way."""
    if not has_any(cells, ".,"):
        return None
    # Arrow compiles a pattern anew on each call, so a few cells are quicker to try in Python.
    first = [cell.strip() for cell in cells[:16].to_pylist() if cell]
    point, comma = (sum(map(bool, map(pattern.match, first))) for pattern in _compiled())
    if abs(point - comma) < 2:
        cells = pc.utf8_trim_whitespace(cells)
        point, comma = (count(matches(cells, pattern)) for pattern in _NUMBER.values())
    return None if point == comma else "point" if point > comma else "comma"


def agreed_mark(marks: Iterable[DecimalMark | None]) -> DecimalMark | None:
    shown = {mark for mark in marks if mark}
    return shown.pop() if len(shown) == 1 else None


def first_ambiguous(cells: pa.Array, delimiter: str) -> int:
    """Find a cell such as `1,234` in a column that shows no mark; -1 if custom settles them all.

    Custom says that `$60,000` is sixty thousand, and that `1.234` is a fraction unless the file
    has semicolons, or has tabs and whole numbers beside it.
    """
    cells = pc.utf8_trim_whitespace(cells)
    whole_beside = count(matches(cells, r"^-?\d{1,3}$")) > 0
    signs = ".," if delimiter == ";" or (delimiter != "," and whole_beside) else ","
    money = "$£¥₹" if delimiter == ";" else _CURRENCIES
    is_open = pc.and_(matches(cells, _NUMBER["point"]), matches(cells, f"[{signs}]"))
    is_open = pc.and_not(is_open, matches(cells, rf"^[-(]?[{money}][^.]*,"))
    return int(pc.index(is_open, True).as_py())


def read_numbers(
    cells: pa.Array, mark: DecimalMark, missing: Sequence[str] = ()
) -> tuple[pa.Array, list[int]]:
    """Return a column as float64, and the indices of the cells that are not numbers.

    >>> values, bad = read_numbers(pa.array(["1.234,5 €", "(7)", "NA", "soon"]), "comma")
    >>> values.to_pylist(), bad
    ([1234.5, -7.0, None, None], [3])
    """
    cells = without_missing(cells, missing)
    if (values := read_bare(cells, mark)) is not None:
        return values, []
    values = pc.coalesce(
        _decorated(pc.if_else(matches(cells, _NUMBER[mark]), cells, None), mark),
        pc.index_in(pc.ascii_lower(cells), pa.array(_BOOLEANS)).cast(pa.float64()),
        pc.if_else(matches(cells, _INFINITY), cells, None).cast(pa.float64()),
    )
    return values, where(pc.and_(cells.is_valid(), values.is_null()))


def read_bare(cells: pa.Array, mark: DecimalMark) -> pa.Array | None:
    """Read a column of nothing but bare numbers, or return None."""
    if mark == "comma":
        if has_any(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        if len(cells) > 1000:  # A cast does not stop at its first failure, so try a few first.
            cells[:16].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _decorated(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """Read cells that match the pattern, by rewriting them as bare numbers: no bit is lost."""
    decimal, thousands = _SIGNS[mark]
    digits = pc.utf8_trim(cells, f"+(){_CURRENCIES}{_SPACES}{_MINUSES}")
    digits = pc.replace_substring(digits, thousands, "")
    if count(matches(digits, f"[{_GROUPERS}]")):
        digits = pc.replace_substring_regex(digits, f"[{_GROUPERS}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, decimal, "."), "%", "e-2")
    values = digits.cast(pa.float64())
    is_negative = matches(cells, rf"^\D*[({_MINUSES}]|[{_MINUSES}]$")
    return pc.if_else(is_negative, pc.negate(values), values)
