"""Tells a row of units, such as `,ms,°C,kg/m3`, from a row of data."""

import re
from collections.abc import Sequence

from stream_scale.records.files.numbers import MISSING, is_number

_SYMBOLS = (
    "m|g|s|A|K|V|W|Wh|VAr?|J|N|Pa|bar|Hz|[lL]|t|B|bit|bps|mol|eV|Ah|Nm|T|S|Ω|[Oo]hm|cal|rad|lx|Sv"
)
_WORDS = (
    "h|hrs?|hours?|min(ute)?s?|sec(ond)?s?|d|days?|weeks?|months?|y|yrs?|years?|c|f"
    "|deg(rees?)? ?[cf]?"
    "|celsius|fahrenheit|kelvin|met(er|re)s?|in(ch(es)?)?|ft|feet|mi(les)?|lbs?|oz|gal|psi|atm|mmhg"
    "|mph|kph|kmh|kn|knots|rpm|bpm|pp[mb]|db[am]?|hp|ha|lux|volts?|amps?|watts?|bytes?|[kmgt]i?b|kg"
    "|pct|percent|counts?|pcs|units?|usd|eur|gbp|chf|jpy|cad|aud|cny|inr|euros?|dollars?|[%‰$€£¥]"
)
_ONE = rf"(°\w?|[nuµμmcdhkMG]?({_SYMBOLS})|(?i:{_WORDS}))(\^?-?[123]|[⁻¹²³]+)?"
_UNIT = rf"(1/)?{_ONE}([ */·.]{_ONE}){{0,3}}|\[(-|1/.*|[^-\d].*)\]|\(.*\)"


def is_units(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row has no number, and mostly has units above the numbers of the rows `below`.

    Any words will do if they differ, and the columns of text are left empty.
    """
    if any(map(is_number, cells)):
        return False
    numeric = {at for row in below for at, cell in enumerate(row) if is_number(cell)}
    filled = {at: c.strip() for at, c in enumerate(cells) if c.strip().lower() not in MISSING}
    words = [cell for at, cell in filled.items() if at in numeric]
    if not words:
        return False
    has_text = any(
        cell.strip() for row in below for at, cell in enumerate(row) if at not in numeric
    )
    is_bare = has_text and len(words) == len(filled) and len(set(words)) > 1
    return is_bare or 2 * sum(bool(re.fullmatch(_UNIT, word)) for word in words) >= len(words)
