"""A scaler at one moment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from stream_scale.atomic import replacing
from stream_scale.errors import ConfigError, SnapshotError
from stream_scale.panes import stored as stored_history
from stream_scale.scalers.core.record_engine import RecordEngine
from stream_scale.scalers.display import html_table
from stream_scale.scalers.parameters import OnUnknown
from stream_scale.scalers.registry import class_named, from_config
from stream_scale.scalers.snapshots.document import (
    NULL,
    OUTSIDE,
    Document,
    as_raw,
    build,
    check_names,
    collector_paused,
    parse,
)
from stream_scale.scalers.storage import DAMAGE, try_banks

if TYPE_CHECKING:
    from stream_scale import FrozenScaler, Profile

Learned = TypeVar("Learned")
MAX_BYTES = 1 << 32
KEPT_UP_TO = 1 << 24  # Bytes. A larger snapshot takes no memory for mappings until it is frozen.


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """A scaler's parameters, sketches and mappings at one moment. Immutable.

    >>> import stream_scale as ss
    >>> scaler = ss.MaxAbsScaler()
    >>> scaler.learn_one({"x": 4})
    >>> data = scaler.snapshot().to_bytes()
    >>> Snapshot.from_bytes(data).freeze().transform_one({"x": 1})
    {'x': 0.25}
    """

    _document: Document
    _tried: RecordEngine | None = None  # The mappings, if loading has made them already.

    @classmethod
    def of(
        cls,
        config: dict[str, Any],
        banks: Iterable[dict[str, Any]],
        *,
        restorable: bool,
        profile: Profile | None = None,
    ) -> Self:
        """Build a snapshot from the parts of the stored format."""
        reference = None
        if profile is not None:
            if not isinstance(profile, class_named("Profile")):
                raise ConfigError(f"profile= takes a Profile, not {type(profile).__name__}")
            with profile._engine.turn:
                check_names(profile.features)
                reference = profile.saved()
            for key in OUTSIDE:
                reference["bank"].pop(key, None)
        snapshot = cls(build(config, banks, restorable, reference))
        return snapshot if profile is None else snapshot.with_history_of(profile)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read a snapshot. One that is damaged, or from a newer release, is refused."""
        with cls.reading():
            # Anyone can edit a snapshot and give it a new id, so its shape must be checked too.
            document, keeps = parse(data), len(data) <= KEPT_UP_TO
            selection = from_config(msgspec.json.decode(document.scaler, type=dict)).selection
            banks = document.stored_banks(verify=True)
            tried = try_banks(selection, banks, restorable=document.restorable, keeps=keeps)
            snapshot = cls(document, tried)
            snapshot._attached_profile()
        return snapshot

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a snapshot from a file."""
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise SnapshotError("a snapshot has at most 4 GiB")
            return cls.from_bytes(Path(path).read_bytes())
        except SnapshotError as error:
            raise SnapshotError(f"{os.fspath(path)}: {error}") from None

    def to_bytes(self) -> bytes:
        """Return the snapshot as strict JSON."""
        return msgspec.json.encode(self._document) + b"\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the snapshot to a file, whole or not at all."""
        with replacing(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @property
    def id(self) -> str:
        """A hash of the parameters, sketches and mappings. Metadata lies outside it."""
        return self._document.id

    @property
    def config(self) -> dict[str, Any]:
        """The scaler's class and parameters."""
        return msgspec.json.decode(self._document.scaler, type=dict)

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of the notes kept beside the state, such as its source and offsets."""
        return {key: msgspec.json.decode(raw) for key, raw in self._document.metadata.items()}

    @property
    def restorable(self) -> bool:
        """False if it holds mappings only."""
        return self._document.restorable

    @property
    def has_profile(self) -> bool:
        """Whether a profile is attached."""
        return self._document.profile != NULL

    def with_metadata(self, **items: Any) -> Self:
        """Return a snapshot with the same id and these JSON values added to its metadata."""
        try:
            metadata = self._document.metadata | {key: as_raw(item) for key, item in items.items()}
        except (TypeError, UnicodeEncodeError) as error:
            raise ConfigError(f"cannot store this metadata: {error}") from None
        return type(self)(msgspec.structs.replace(self._document, metadata=metadata))

    def with_history_of(self, profile: Profile) -> Self:
        """Return a snapshot with the same id, which holds how the profile's windows varied."""
        history = as_raw(profile.saved_history())
        return type(self)(msgspec.structs.replace(self._document, history=history))

    def freeze(self, *, on_unknown: OnUnknown = "raise") -> FrozenScaler:
        """Return a scaler with the stored mappings."""
        frozen: FrozenScaler = class_named("FrozenScaler")(self, on_unknown=on_unknown)
        return frozen

    def restore(self) -> Any:
        """Return a scaler (or profile) that goes on learning as if it had never stopped."""
        if not self.restorable:
            raise SnapshotError("this snapshot holds mappings only: it serves, and cannot learn on")
        learner = self._learner(self.banks())
        return self._with_history(learner) if self._document.profile == NULL else learner

    def profile(self) -> Profile:
        """Return the distribution of each feature, which is what drift is measured against."""
        if (attached := self._attached_profile()) is not None:
            return self._with_history(attached)
        if self.restorable:
            learner = self._learner([next(self.banks())])
            kind: type[Profile] = class_named("Profile")
            if isinstance(learner, kind):
                return self._with_history(learner)
            rules = learner.selection.rules.values()
            if all(rule.has_digest for rule in rules) and not learner.forgets:
                return kind.of_digests(learner)
        raise SnapshotError(
            "this snapshot has no digests of its features; make it with `stream-scale fit`, "
            "or with scaler.snapshot(profile=profile)"
        )

    def describe(self) -> dict[Any, dict[str, Any]]:
        """Return each feature's counts and fitted values, with those of an attached profile."""
        if self.restorable:
            own: dict[Any, Any] = self._learner([next(self.banks())]).describe()
        else:
            own = self.freeze().describe()
        attached = self._attached_profile()
        for name, row in ({} if attached is None else attached.describe()).items():
            mine = own.setdefault(name, {})
            mine.update({key: value for key, value in row.items() if key not in mine})
        return own

    def banks(self) -> Iterator[dict[str, Any]]:
        """Yield the stored banks: that of all records, then each group's."""
        return self._document.stored_banks()

    @staticmethod
    @contextmanager
    def reading() -> Iterator[None]:
        """Report whatever goes wrong with stored values as damage."""
        try:
            with collector_paused():
                yield
        except SnapshotError:
            raise
        except DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise SnapshotError(f"the snapshot is damaged, or is no snapshot: {cause}") from None

    def _learner(self, banks: Iterable[dict[str, Any]]) -> Any:
        with self.reading():
            learner = from_config(self.config)
            learner.load_banks(banks)
        return learner

    def _attached_profile(self) -> Profile | None:
        stored = msgspec.json.decode(self._document.profile)
        with self.reading():
            return None if stored is None else class_named("Profile").from_saved(stored)

    def _with_history(self, profile: Learned) -> Learned:
        """The history is read only here, since a scaler that serves has no use for it."""
        if self._document.history != NULL and isinstance(profile, class_named("Profile")):
            with self.reading():
                profile.adopt(stored_history.load(msgspec.json.decode(self._document.history)))
        return profile

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._identity() == other._identity()

    def _identity(self) -> tuple[Any, ...]:
        return self.id, self._document.order, self.metadata

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"Snapshot({self.config['class']}, id={self.id!r})"

    def _repr_html_(self) -> str:
        return html_table(repr(self), self.describe())
