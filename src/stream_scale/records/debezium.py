"""What the fields of a Debezium change event mean, in any format."""

import logging
from functools import lru_cache
from typing import NamedTuple

from stream_scale.records.remarks import remark
from stream_scale.scalers.selection import Selection

VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
# The starts of the names of the logical types that are dates and times.
TIMES = ("io.debezium.time.", *(f"org.apache.kafka.connect.data.{n}" for n in ("Date", "Time")))

_ONE_SCALER = (
    "the records are Debezium's change events: choose features under {after!r}, and the scaler of "
    "each also serves {before!r}"
)
_TWO_SCALERS = (
    "{before!r} has scalers of its own, so a column that did not change will look changed; choose "
    "features only under {after!r}, and the scaler of each serves both"
)


class ChangeEvent(NamedTuple):
    """The dotted names of an event's fields."""

    before: str = "before"
    after: str = "after"
    source: str = "source"
    op: str = "op"

    def meant(self, selection: Selection, name: str) -> str | None:
        """The name that a field is scaled under. A glob takes only what is in the table's row."""
        in_row = is_under(name, self.before) or is_under(name, self.after)
        return self.mirrored(selection, name) if in_row or selection.holds_numbers(name) else None

    def mirrored(self, selection: Selection, name: str) -> str:
        if is_under(name, self.before) and self.shares_scalers(selection):
            return self.after + name.removeprefix(self.before)
        return name

    def shares_scalers(self, selection: Selection) -> bool:
        return not _chooses_under(selection, self.before)

    def advise(self, selection: Selection) -> None:
        if self.shares_scalers(selection):
            remark(selection, _ONE_SCALER.format_map(self._asdict()), logging.INFO)
        else:
            remark(selection, _TWO_SCALERS.format_map(self._asdict()))


def is_under(name: str, parent: str) -> bool:
    return name == parent or name.startswith(f"{parent}.")


@lru_cache(maxsize=8)
def _chooses_under(selection: Selection, parent: str) -> bool:
    names = (*selection.rules, *selection.learned)
    return any(str(name).startswith(f"{parent}.") for name in names)
