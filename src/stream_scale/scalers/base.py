"""What all scalers share. They are plain Python, so that they can be River transformers."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from river.base import Transformer

from stream_scale.errors import ConfigError
from stream_scale.scalers import inputs
from stream_scale.scalers.core import bank_state
from stream_scale.scalers.core import record_engine as by_record
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.display import html_table
from stream_scale.scalers.selection import Selection

if TYPE_CHECKING:
    from stream_scale.scalers.frozen import FrozenScaler
    from stream_scale.scalers.profile import Profile
    from stream_scale.snapshot import Snapshot

Batch = TypeVar("Batch")
OnUnknown = Literal["raise", "pass"]


def snapshot_type() -> type[Snapshot]:
    """Snapshots are built on scalers, so this one import in the other direction has to be late."""
    from stream_scale.snapshot import Snapshot

    return Snapshot


class Described:
    """Something that knows features."""

    _engine: RecordEngine
    selection: Selection

    @property
    def features(self) -> list[Any]:
        """The names of the known features."""
        return [name for name, _ in bank_state.features_of(self._engine, self._engine.overall)]

    @property
    def records(self) -> int:
        """How many records were learned."""
        return self._engine.overall.records

    def describe(self) -> dict[Any, dict[str, Any]]:
        """Return each feature's counts and fitted values."""
        return bank_state.describe_bank(self._engine, self._engine.overall)

    def saved_banks(self, *, mappings: bool) -> Iterator[dict[str, Any]]:
        """Yield the state as JSON values: that of all records, then each group's."""
        for key in (None, *self._engine.groups):
            yield bank_state.save_bank(self._engine, key, mappings=mappings)

    def _repr_html_(self) -> str:
        return html_table(repr(self), self.describe())


class Transforming(Described, Transformer):
    """Something that scales: a learning scaler or a frozen one."""

    transform_one = by_record.transform_one
    inverse_transform_one = by_record.inverse_transform_one

    def transform_many(self, X: Batch, *, columns: Sequence[Hashable] | None = None) -> Batch:
        """Scale an array, frame or sparse matrix, and return one of the same kind.

        An array's columns are the features 0, 1, 2..., unless `columns` names them.
        """
        scaled: Batch = inputs.transform(self._engine, X, columns, inverse=False)
        return scaled

    def inverse_transform_many(
        self, X: Batch, *, columns: Sequence[Hashable] | None = None
    ) -> Batch:
        """Undo `transform_many`."""
        restored: Batch = inputs.transform(self._engine, X, columns, inverse=True)
        return restored


class Learner(Described):
    """Something that learns: a scaler or a profile. Use it from one thread at a time."""

    kinds: ClassVar[dict[str, type[Learner]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        is_ours = cls.__module__.startswith("stream_scale.scalers.")
        if is_ours and cls.__name__ not in ("Scaler", "FeatureScaler"):
            Learner.kinds[cls.__name__] = cls

    def _start(self) -> None:
        """End `__init__`, once the parameters are set."""
        self.selection = self._select()
        self._engine = RecordEngine(self.selection)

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
        inputs.learn(self._engine, X, columns, t)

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
        return inputs.replay(self._engine, X, columns, t, transform)

    def merge(self, other: Self) -> None:
        """Add what `other` has learned. `other` is unchanged."""
        if not isinstance(other, Learner) or other.config() != self.config():
            raise ConfigError(f"cannot merge {other!r} into {self!r}: their parameters differ")
        if self.forgets:
            raise ConfigError(
                "cannot merge scalers that forget, since two streams have no common order; "
                "to pool what they hold now, merge their without_forgetting() copies"
            )
        source = other.without_forgetting() if other is self else other
        bank_state.merge_engines(self._engine, source._engine)

    def without_forgetting(self) -> Self:
        """Return a copy with no window or half-life, which holds what this one holds now."""
        lasting = type(self)(**self._lasting_parameters())
        bank_state.merge_engines(lasting._engine, self._engine)
        return lasting

    def snapshot(self, *, profile: Profile | None = None) -> Snapshot:
        """Return the whole state. With a `profile`, it is a drift reference too."""
        banks = self.saved_banks(mappings=True)
        return snapshot_type().of(self.config(), banks, restorable=True, profile=profile)

    def config(self) -> dict[str, Any]:
        """Return the class and parameters as JSON values, which `from_config` takes."""
        values = {name: to_json(value) for name, value in self._parameters().items()}
        return {"class": self._kind().__name__} | values

    def load_banks(self, banks: Iterable[dict[str, Any]]) -> None:
        """Take on what `saved_banks` gave. For a learner that has learned nothing."""
        bank_state.load_banks(self._engine, banks)

    @classmethod
    def _from_json(cls, parameters: dict[str, Any]) -> Self:
        return cls(**parameters)

    def _kind(self) -> type[Learner]:
        return next(cls for cls in type(self).__mro__ if cls is self.kinds.get(cls.__name__))

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in defaults_of(self._kind())}

    def _lasting_parameters(self) -> dict[str, Any]:
        return {
            k: v for k, v in self._parameters().items() if k not in ("window_size", "half_life")
        }

    def __setattr__(self, name: str, value: object) -> None:
        if "_engine" in vars(self) and name in self._parameters():
            raise AttributeError(f"a parameter cannot be changed; use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        attributes = {k: v for k, v in vars(self).items() if k not in ("_engine", "selection")}
        return attributes | {"_banks": list(self.saved_banks(mappings=False))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()
        self.load_banks(vars(self).pop("_banks"))

    def __repr__(self) -> str:
        defaults = defaults_of(self._kind())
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
            twin.load_banks(self.saved_banks(mappings=False))
        return twin


def defaults_of(kind: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(kind).parameters.items()}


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


def from_config(config: Mapping[str, Any]) -> Any:
    """Return an unlearned scaler or profile from what its `config()` gave."""
    parameters = dict(config)
    name = parameters.pop("class", None)
    if name not in Learner.kinds:
        raise ConfigError(f"there is no scaler called {name!r}")
    kind = Learner.kinds[name]
    if unknown := sorted(parameters.keys() - defaults_of(kind).keys()):
        raise ConfigError(f"{name} has no parameter {unknown[0]!r}")
    return kind._from_json(parameters)


def as_template(scaler: object, *allowed: type[Scaler], holder: str) -> Any:
    """Check a scaler that is given to another only to say how features are to be scaled."""
    if not isinstance(scaler, allowed):
        advice = "; put the GroupScaler outermost" if hasattr(scaler, "by") else ""
        raise ConfigError(f"a {holder} cannot hold {scaler!r}{advice}")
    if scaler.records:
        raise ConfigError(
            f"{scaler!r} has already learned, and a {holder} would not use that; pass its clone()"
        )
    return scaler.clone()
