"""What learning scalers share. They are plain Python, so that they can be River transformers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from stream_scale.errors import ConfigError
from stream_scale.scalers import inputs, storage
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core import record_engine as by_record
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.inputs.table import Table
from stream_scale.scalers.parameters import OnUnknown
from stream_scale.scalers.registry import class_behind, defaults_of
from stream_scale.scalers.selection import Selection
from stream_scale.scalers.transforming import Described, Transforming

if TYPE_CHECKING:
    from stream_scale import FrozenScaler, Profile, Snapshot

__all__ = ["Learner", "OnUnknown", "Scaler", "as_template", "require_unlearned"]


class Learner(Described):
    """Something that learns: a scaler or a profile. Threads that share one take turns."""

    def _start(self) -> None:
        """End `__init__`, once the parameters are set."""
        self._hold(RecordEngine(self._select()))

    def _select(self) -> Selection:
        raise NotImplementedError

    @property
    def needs_time(self) -> bool:
        """Whether learning needs `t=`."""
        return self.selection.needs_time

    @property
    def forgets(self) -> bool:
        return self.selection.forgets

    learn_one = by_record.learn_one

    def learn_many(
        self, X: Any, t: Any = None, *, columns: Sequence[Hashable] | None = None
    ) -> None:
        """Learn an array, frame or sparse matrix. `t` is one time for each row, or one for all."""
        with self._engine.turn:
            if inputs.is_sparse(X):
                from stream_scale.scalers.inputs import sparse

                sparse.learn(self._engine, X, columns)
            else:
                table = inputs.open_features(self._engine, X, columns, learning=True)
                self._learn_table(table, t, as_records=False)

    def learn_rows(
        self,
        X: Any,
        t: Any = None,
        *,
        columns: Sequence[Hashable] | None = None,
        transform: bool = False,
    ) -> Any:
        """Learn a batch with the very bits of `learn_one`, however the stream is cut into batches.

        With `transform`, return each row as it is scaled just after it was learned.
        """
        with self._engine.turn:
            table = inputs.open_features(self._engine, X, columns, learning=True, fills=transform)
            return self._learn_table(table, t, as_records=True, emit=transform)

    def _learn_table(self, table: Table, t: Any, *, as_records: bool, emit: bool = False) -> Any:
        return inputs.learn_table(table, t, as_records=as_records, emit=emit)

    def note_order(self, fields: Iterable[Hashable]) -> None:
        """For a job, whose batches leave out a field until it holds a number: keep its place."""
        with self._engine.turn:
            layout, respelt = self._engine.layout, self.selection.respelt
            new = [name for name in fields if name not in layout.met]
            layout.meet(name for field in new for name in (*respelt(field), field))

    def merge(self, other: Self) -> None:
        """Add what `other` has learned. `other` is unchanged."""
        if not isinstance(other, Learner) or other._config() != self._config():
            raise ConfigError(f"cannot merge {other!r} into {self!r}: their parameters differ")
        if self.forgets:
            raise ConfigError(
                "cannot merge scalers that forget, since two streams have no common order; "
                "to pool what they hold now, merge their without_forgetting() copies"
            )
        source = other.without_forgetting() if other is self else other
        first, second = sorted([self._engine.turn, source._engine.turn], key=id)
        with first, second:
            self._absorb(source)

    def _absorb(self, other: Self) -> None:
        storage.merge(self._engine, other._engine)

    def without_forgetting(self) -> Self:
        """Return a copy with no window or half-life, which holds what this one holds now."""
        lasting = type(self)(**self._lasting_parameters())
        with self._engine.turn:
            storage.merge(lasting._engine, self._engine)
        return lasting

    def snapshot(self, *, profile: Profile | None = None) -> Snapshot:
        """Return the whole state. With a `profile`, it is a drift reference too."""
        from stream_scale.scalers.snapshots.snapshot import Snapshot  # msgspec is slow to import.

        with self._engine.turn:
            banks = self.saved_banks(mappings=True)
            return Snapshot.of(self.config(), banks, restorable=True, profile=profile)

    def config(self) -> dict[str, Any]:
        """Return the class and parameters as JSON values, which `from_config` takes."""
        self._check_behaviour()
        return self._config()

    def _config(self) -> dict[str, Any]:
        values = {name: to_json(value) for name, value in self._parameters().items()}
        return {"class": class_behind(type(self)).__name__} | values

    def load_banks(self, banks: Iterable[dict[str, Any]]) -> None:
        """Take on what `saved_banks` gave. For a learner that has learned nothing."""
        storage.load_banks(self._engine, banks)
        if len(self.selection.patterns) > 1:
            self._arrange(map(self.selection.pattern_for, self._engine.layout.order))

    def _arrange(self, patterns: Iterable[Any]) -> None:
        """Put the names and globs back in their order, which `config` lacks, for a clone."""

    @classmethod
    def _from_json(cls, parameters: dict[str, Any]) -> Self:
        return cls(**parameters)

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in defaults_of(class_behind(type(self)))}

    def _lasting_parameters(self) -> dict[str, Any]:
        return {
            k: v for k, v in self._parameters().items() if k not in ("window_size", "half_life")
        }

    def __setattr__(self, name: str, value: object) -> None:
        if self._engine is not None and name in self._parameters():
            raise AttributeError(f"a parameter cannot be changed; use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        with self._engine.turn:
            return vars(self) | {"_banks": list(self.saved_banks(mappings=False))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()
        self.load_banks(vars(self).pop("_banks"))

    def __repr__(self) -> str:
        defaults = defaults_of(class_behind(type(self)))
        shown = [
            repr(value) if name in ("columns", "scaler") else f"{name}={value!r}"
            for name, value in self._parameters().items()
            if value != defaults[name]
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


class Scaler(Learner, Transforming):
    """A scaler that learns. Transforming, describing and saving change nothing in it."""

    def freeze(self, *, on_unknown: OnUnknown = "raise") -> FrozenScaler:
        """Return the mappings, fitted on everything learned, as a scaler that never changes."""
        return self.snapshot().freeze(on_unknown=on_unknown)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an unlearned scaler with the same parameters, as River's estimators do."""
        twin = super().clone(new_params)
        if include_attributes:
            with self._engine.turn:
                twin.load_banks(self.saved_banks(mappings=False))
        return twin


def to_json(value: Any) -> Any:
    if isinstance(value, Learner):
        return value.config()
    if isinstance(value, timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, dict):  # As pairs, since a name may be a number.
        return [
            [name, to_json(item)] for name, item in sorted(value.items(), key=bank_state.by_name)
        ]
    return list(value) if isinstance(value, tuple | list) else value


def require_unlearned(scaler: object, user: str) -> None:
    """Refuse a scaler that is given only to say how to scale, if it holds what would be lost."""
    if not isinstance(scaler, Scaler):
        raise ConfigError(f"{user} takes a scaler that has not learned yet, not {scaler!r}")
    scaler._check_behaviour()
    if scaler.records:
        raise ConfigError(f"{user} takes a scaler that has not learned yet: pass its clone()")


def as_template(scaler: object, *allowed: type[Scaler], holder: str) -> Any:
    """Check a scaler that is given to another only to say how features are to be scaled."""
    if not isinstance(scaler, allowed):
        advice = "; put the GroupScaler outermost" if hasattr(scaler, "by") else ""
        raise ConfigError(f"a {holder} cannot hold {scaler!r}{advice}")
    require_unlearned(scaler, f"a {holder}")
    return scaler.clone()
