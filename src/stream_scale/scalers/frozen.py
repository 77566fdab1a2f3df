"""The scaler for production."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from stream_scale.errors import ConfigError, SnapshotError
from stream_scale.scalers import storage
from stream_scale.scalers.base import Scaler
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core.gaps import fill_of, without_gaps
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.normalizer import Normalizer
from stream_scale.scalers.parameters import OnUnknown, choice
from stream_scale.scalers.profile import Profile
from stream_scale.scalers.registry import from_config
from stream_scale.scalers.selection import is_glob
from stream_scale.scalers.snapshots.snapshot import Snapshot
from stream_scale.scalers.transforming import Transforming


class FrozenScaler(Transforming):
    """The mappings of a snapshot: immutable, and safe to share among threads.

    A numeric feature that it should scale but never learned raises `UnknownFeatureError`, or with
    `on_unknown="pass"` goes through unscaled. `id` is that of the snapshot it came from.

    >>> import stream_scale as ss
    >>> scaler = ss.MaxAbsScaler()
    >>> scaler.learn_one({"x": 4})
    >>> frozen = scaler.freeze()
    >>> frozen.learn_one({"x": 1000})
    >>> frozen.transform_one({"x": 1})
    {'x': 0.25}
    """

    id: str
    on_unknown: OnUnknown
    _template: Scaler
    _reference: Snapshot | None

    def __init__(self, source: Snapshot, *, on_unknown: OnUnknown = "raise") -> None:
        if not isinstance(source, Snapshot):
            raise ConfigError("a FrozenScaler is made by freeze(), of a scaler or a snapshot")
        choice("on_unknown", on_unknown, "raise", "pass")
        with source.reading():
            template = from_config(source.config)
            if (engine := source._tried) is None or on_unknown == "pass":
                plan = replace(template.selection, passes_unknown=on_unknown == "pass")
                engine = RecordEngine(plan, frozen=True)
                storage.load_banks(engine, source.banks())
        if not isinstance(template, Scaler):
            raise SnapshotError("a profile has no mappings to freeze")
        vars(self).update(id=source.id, on_unknown=on_unknown, _template=template)
        self._hold(engine)
        self._check_matches()
        # Mappings that came with a drift reference, and have no sketches to learn on, keep it.
        keeps_profile = source.has_profile and not source.restorable
        vars(self)["_reference"] = source if keeps_profile else None

    def _check_matches(self) -> None:
        """Refuse a name, glob or group key that found nothing. Format 1 only checked the names."""
        selection, engine = self.selection, self._engine
        wanted = [name for name, rule in selection.rules.items() if rule.needs_values]
        found = set() if wanted == ["*"] else set(map(selection.pattern_for, selection.learned))
        for name in wanted:
            if name not in found and not is_glob(name):
                raise SnapshotError(f"cannot freeze: feature {name!r} has had no values")
            if name not in found and name != "*" and not selection.narrow:
                raise SnapshotError(f"cannot freeze: no feature with a value matches {name!r}")
        if engine.by and self.records and not (engine.groups or selection.narrow):
            fields = " and ".join(map(repr, engine.by))
            raise SnapshotError(f"cannot freeze: no record has had a group's key in {fields}")

    @property
    def expects_features(self) -> bool:
        """Whether every record that it was fitted on had a value of some feature."""
        return not self._engine.layout.has_bare_records

    @cached_property
    def _known_places(self) -> dict[Any, int]:
        return super()._places()

    def _places(self) -> dict[Any, int]:
        return self._known_places

    def vector(self, x: Mapping[Any, Any]) -> NDArray[np.float64]:
        """Return a record's scaled features in `order`. A gap with no fill raises DataError."""
        places = self._known_places
        vector: NDArray[np.float64] = without_gaps(self._engine.vector(x, places), places)
        return vector

    def fill_values(self, group: Any = None) -> dict[Any, float]:
        """Return the raw value that fills each feature's gaps: for all records, or for one key."""
        engine = self._engine
        key = engine.keys.of(group)
        slots = map(engine.slots.top, self.order)
        fills = {slot.name: fill_of(engine, slot, engine.groups.get(key)) for slot in slots}
        return {name: fill for name, fill in fills.items() if math.isfinite(fill)}

    def mappings(self) -> dict[Any, dict[str, Any] | None]:
        """Return each feature's mapping as it is stored, in `order`. A Normalizer's has None."""
        slots = [slot for slot in map(self._engine.slots.top, self.order) if not slot.rule.norm]
        found = zip(slots, self._engine.lasting_mappings(slots), strict=True)
        return dict.fromkeys(self.order) | {slot.name: mapping.state() for slot, mapping in found}

    def snapshot(self) -> Snapshot:
        """Return the mappings alone: a small snapshot that serves, and cannot be restored."""
        self._check_behaviour()
        banks = self.saved_banks(mappings=True)
        profile = None if self._reference is None else self._reference.profile()
        return Snapshot.of(self._template.config(), banks, restorable=False, profile=profile)

    def learn_one(self, x: Mapping[Any, Any], t: Any = None) -> None:
        """Do nothing, so that a pipeline can go on learning around this step."""

    def learn_many(
        self, X: Any, t: Any = None, *, columns: Sequence[Hashable] | None = None
    ) -> None:
        """Do nothing."""

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a scaler with the same mappings."""
        changed = super().clone(new_params) if new_params else copy.copy(self)
        if "source" not in (new_params or {}):
            vars(changed)["id"] = self.id
        return changed

    def _get_params(self) -> dict[str, Any]:
        return {"source": self.snapshot(), "on_unknown": self.on_unknown}

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"source": Normalizer().snapshot()}

    def __getstate__(self) -> dict[str, Any]:
        return self._get_params() | {"id": self.id}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FrozenScaler.__init__(self, state["source"], on_unknown=state["on_unknown"])
        vars(self)["id"] = state["id"]

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a FrozenScaler cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a FrozenScaler cannot be changed")

    def __repr__(self) -> str:
        return f"FrozenScaler({self._template!r}, id={self.id!r})"


def frozen_from(
    template: Scaler,
    mappings: Mapping[Any, dict[str, Any] | None],
    *,
    counts: Mapping[Any, int] | None = None,
    records: int = 0,
    profile: Profile | None = None,
    beside: Iterable[Any] = (),
) -> FrozenScaler:
    """Return a frozen scaler with mappings that were fitted elsewhere, in the order given.

    `template` says which fields are features. A Normalizer's features have None. The fields that
    were `beside` the features in the fit are no respellings of them.
    """
    pairs = sorted(mappings.items(), key=bank_state.by_name)
    entries = [
        {"name": name, "seen": (counts or {}).get(name, 0), "mapping": mapping}
        for name, mapping in pairs
        if mapping is not None
    ]
    bank = next(template.saved_banks(mappings=False))
    bank |= {"records": records, "features": entries, "order": list(mappings)}
    bank["fields"]["apart"] = sorted(filter(template.selection.respelt, beside))
    bank["fields"]["bare"] = profile is not None and profile.saved()["bank"]["fields"]["bare"]
    stored = Snapshot.of(template.config(), [bank], restorable=False, profile=profile)
    # Once through a frozen scaler, so that the id is that of the snapshot which users will save.
    return stored.freeze().snapshot().freeze()
