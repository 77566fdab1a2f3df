"""A snapshot as JSON, and the id that vouches for it."""

import codecs
import gc
import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.json import decode

from stream_scale.errors import SnapshotError
from stream_scale.scalers.snapshots import version_1
from stream_scale.scalers.snapshots.numbers import plain

FORMAT = "stream-scale-snapshot"
VERSION = 2
NULL = Raw(b"null")
OUTSIDE = ("order", "met")  # The keys of the first bank that are stored beside it.


class Stamp(msgspec.Struct):
    """What every version of the format starts with."""

    format: Any = None
    version: Any = None


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The parts stay text until they are needed, so that many groups take little memory.

    `order`, `met` and `history` lie outside the id, since equal records in any layout give one id.
    """

    format: str
    version: int
    id: str
    restorable: bool
    metadata: dict[str, Raw]
    scaler: Raw
    profile: Raw
    banks: tuple[Raw, ...]
    order: tuple[str | int, ...] = ()
    order_id: str = ""
    history: Raw = NULL
    met: tuple[str | int, ...] = ()

    def stored_banks(self, *, verify: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the banks, with the order put into the first.

        With `verify`, raise SnapshotError after the last unless the content matches the id.
        """
        fingerprint = Fingerprint(self.version)
        orders = {key: list(names) for key in OUTSIDE if (names := getattr(self, key))}
        if verify:
            fingerprint.add([self.restorable, decode(self.scaler), decode(self.profile)])
        for place, raw in enumerate(self.banks):
            bank = decode(raw, type=dict)
            yield bank if place else bank | orders
            if verify:
                fingerprint.add(bank)
        order_id = id_of_order(self.order + self.met)
        if verify and (fingerprint.id(), order_id) != (self.id, self.order_id):
            raise SnapshotError("the snapshot is damaged: its content does not match its id")


class Fingerprint:
    """Hashes parts as MessagePack, where a number has one spelling; JSON writers differ in that."""

    def __init__(self, version: int = VERSION) -> None:
        self._hash, self._version = hashlib.sha256(), version

    def add(self, part: Any) -> None:
        """This may turn the part's floats into integers, so use it first."""
        hashed = part if self._version == 1 else plain(part)
        self._hash.update(msgspec.msgpack.encode(hashed, order="sorted"))

    def id(self) -> str:
        return self._hash.hexdigest()[:16]


def id_of_order(order: tuple[Any, ...]) -> str:
    fingerprint = Fingerprint()
    fingerprint.add(order)
    return fingerprint.id() if order else ""


def as_raw(part: Any) -> Raw:
    return Raw(msgspec.json.encode(part, enc_hook=_from_numpy))


def _from_numpy(value: object) -> Any:
    if isinstance(value, datetime | np.datetime64):  # pandas has a subclass of its own.
        return value.isoformat() if isinstance(value, datetime) else str(value)
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")
    return float(value) if isinstance(value, np.floating) else value.tolist()


def check_names(names: Iterable[Any]) -> None:
    for name in names:
        if type(name) not in (str, int):
            raise SnapshotError(
                f"cannot store feature {name!r}: a name must be text or a whole number"
            )


@contextmanager
def collector_paused() -> Iterator[None]:
    """A wide bank is many small dicts with no cycle, which the collector would search each time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def build(
    config: dict[str, Any], banks: Iterable[dict[str, Any]], restorable: bool, profile: Any
) -> Document:
    fingerprint = Fingerprint()
    texts: list[Raw] = []
    try:
        head = as_raw(config), as_raw(profile)
        fingerprint.add([restorable, config, profile])
        for bank in banks:
            if not texts:
                bank = dict(bank)
                order, met = (tuple(bank.pop(key, ())) for key in OUTSIDE)
                check_names([*(entry["name"] for entry in bank["features"]), *order])
            texts.append(as_raw(bank))
            fingerprint.add(bank)
        order_id = id_of_order(order + met)
    except (UnicodeEncodeError, OverflowError) as error:
        raise SnapshotError(f"a name cannot be stored: {error}") from None
    parts = *head, tuple(texts), order, order_id
    return Document(FORMAT, VERSION, fingerprint.id(), restorable, {}, *parts, met=met)


def parse(data: bytes) -> Document:
    """Read a document. Its content is checked against its id when its banks are verified."""
    data = bytes(data).removeprefix(codecs.BOM_UTF8)
    with suppress(msgspec.ValidationError):  # As a rule it is one of today's, and one pass will do.
        document = decode(data, type=Document)
        if (document.format, document.version) == (FORMAT, VERSION):
            return document
    stamp = decode(data, type=Stamp)
    if stamp.format != FORMAT:
        raise SnapshotError("this is not a stream_scale snapshot")
    if stamp.version not in range(1, VERSION + 1):
        raise SnapshotError(
            f"the snapshot has format version {stamp.version!r}, and this release reads up "
            f"to version {VERSION}; if it is newer, upgrade stream_scale"
        )
    if type(stamp.version) is float:  # Its writer makes every number a float.
        data = msgspec.json.encode(plain(decode(data)))
    document = decode(data, type=Document)
    if document.version == 1:
        try:
            deque(document.stored_banks(verify=True), 0)
        except (SnapshotError, OverflowError):  # Another program may have respelt its numbers.
            return _as_version_1_wrote_it(document)
    return document


def _as_version_1_wrote_it(document: Document) -> Document:
    parts = document.scaler, document.profile, *document.banks
    scaler, profile, *banks = (as_raw(version_1.as_written(decode(part))) for part in parts)
    return msgspec.structs.replace(document, scaler=scaler, profile=profile, banks=tuple(banks))
