"""A batch in which several columns could be one feature, judged row by row as records are."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_scale.scalers.core.respellings import kin_of, refuse_ambiguous
from stream_scale.scalers.inputs.table import Table, output_type
from stream_scale.scalers.inputs.views import View

Mask = NDArray[np.bool_]


class RivalsTable(View):
    """Each of its features is drawn from some rows of one or more columns of `base`."""

    def __init__(self, base: Table, *, learning: bool) -> None:
        super().__init__(base)
        self.apart: list[Any] = []
        exact = {slot.name: place for place, slot in enumerate(base.slots) if not slot.meant}
        # For each feature: the base's columns, each with its rows, or None for all that are left.
        sources: dict[Any, list[tuple[int, Mask | None]]] = {
            n: [(p, None)] for n, p in exact.items()
        }
        for place, slot in enumerate(base.slots):
            if not slot.meant:
                continue
            held = np.isfinite(base.column(place))
            beside = held.copy()
            for feature in slot.meant:
                beside &= self._has_value(exact.get(feature))
            if kin := kin_of(self.engine, slot, exact):
                among_kin = held & reduce(or_, [self._has_value(exact[name]) for name in kin])
                if learning:  # From its first value on, the feature is known.
                    own = self._has_value(exact.get(slot.meant[0])) | (held & ~among_kin)
                    among_kin &= ~np.logical_or.accumulate(own)
                beside |= among_kin
            stands_in = held & ~beside
            if learning and beside.any():
                self.apart.append(slot.name)
                stands_in[beside.argmax() :] = False
            if stands_in.any():
                others = sources.setdefault(slot.meant[0], [])
                rivals = [p for p, rows in others if rows is not None and (rows & stands_in).any()]
                if rivals or len(slot.meant) > 1:
                    rival = base.slots[rivals[0]].name if rivals else None
                    refuse_ambiguous(slot.name, slot.meant, rival)
                others.append((place, stands_in))
            if slot.rule is not None and (held & ~stands_in).any():
                sources[slot.name] = [(place, held & ~stands_in)]
        self.slots = list(map(self.engine.slots.top, sources))
        self.sources = list(sources.values())
        self.arrays = list(map(self._gathered, self.sources))

    def _has_value(self, place: int | None) -> Mask | bool:
        if place is None or self.engine.slots.selection.narrow:
            return place is not None
        held: Mask = np.isfinite(self.base.column(place))
        return held

    def _gathered(self, sources: list[tuple[int, Mask | None]]) -> NDArray[Any]:
        if len(sources) == 1 and sources[0][1] is None:
            return self.base.column(sources[0][0])
        types = [output_type(self.base.column(place).dtype) for place, _ in sources]
        values = np.full(self.rows, np.nan, np.result_type(*types))
        for place, rows in sources:
            np.copyto(values, self.base.column(place), where=True if rows is None else rows)
        return values

    def column(self, place: int) -> NDArray[Any]:
        return self.arrays[place]

    def prepare(self, scaled: Sequence[int], *, keep_raw: bool) -> None:
        self.outputs = {place: np.empty(self.rows) for place in scaled}
        self.changed = sorted({source for place in scaled for source, _ in self.sources[place]})
        self.base.prepare(self.changed, keep_raw=keep_raw)

    def target(self, place: int) -> NDArray[Any]:
        return self.outputs[place]

    def result(self) -> Any:
        for source in self.changed:
            self.base.target(source)[:] = self.base.column(source)
        for place, values in self.outputs.items():
            left = np.ones(self.rows, np.bool_)
            for source, rows in reversed(self.sources[place]):
                np.copyto(self.base.target(source), values, where=left if rows is None else rows)
                left &= rows is not None and ~rows
        return self.base.result()
