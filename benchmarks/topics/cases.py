"""What the topics hold: the shape of their records, and how their producers sent them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

WORDS = ["order", "parcel", "late", "café", "north", "refund", '"urgent"', "gate", "東京", "pallet"]


def flat(identity: int, features: dict[str, float]) -> dict[str, object]:
    return {"id": identity, **features}


def event(identity: int, features: dict[str, float]) -> dict[str, object]:
    """Half of the features in nested objects, among text, a list and a flag."""
    pairs = list(features.items())
    return {
        "id": identity,
        "at": f"2026-03-01T12:{identity // 60 % 60:02}:{identity % 60:02}Z",
        "note": " ".join(WORDS[identity * step % len(WORDS)] for step in range(3 + identity % 9)),
        **dict(pairs[::2]),
        "device": {"model": f"m-{identity % 7}", "readings": dict(pairs[1::2]), "online": True},
        "tags": WORDS[: identity % 4],
    }


def padded(identity: int, features: dict[str, float]) -> dict[str, object]:
    return {"id": identity, **features, "padding": " " * 5000}


@dataclass(frozen=True)
class Case:
    """`batch` is the most records in a producer's batch. `decimals` makes the numbers short."""

    title: str
    width: int = 16
    decimals: int | None = None
    shape: Callable[[int, dict[str, float]], dict[str, object]] = flat
    keyed: bool = False
    batch: int = 1000
    codec: str = "none"
    tls: bool = False

    @property
    def features(self) -> list[str]:
        return [f"f{index}" for index in range(self.width)]

    @property
    def is_plain(self) -> bool:
        """Flat JSON in large batches, for which the goals are highest."""
        return self == Case(self.title, self.width, self.decimals)

    def values(self, count: int, seed: int = 0) -> np.ndarray:
        values = np.random.default_rng(seed).lognormal(2, 1, (count, self.width))
        return values if self.decimals is None else values.round(self.decimals)

    def records(self, count: int, seed: int = 0) -> list[dict[str, object]]:
        names, rows = self.features, self.values(count, seed).tolist()
        return [self.shape(n, dict(zip(names, row, strict=True))) for n, row in enumerate(rows)]


USUAL = Case("16 floats")
INFLATING = Case("A topic that compresses 100 to 1", width=4, shape=padded, codec="zstd")
CASES = {
    "usual": USUAL,
    "short": Case("16 short numbers", decimals=2),
    "narrow": Case("3 short numbers", width=3, decimals=2),
    "wide": Case("500 floats", width=500),
    "events": Case("8 floats with text, nesting, keys and headers", 8, shape=event, keyed=True),
    "batch-1": Case("1 record a batch", batch=1),
    "batch-10": Case("10 records a batch", batch=10),
    "batch-3-lz4": Case("3 records a batch, lz4", batch=3, codec="lz4"),
    **{codec: Case(codec, codec=codec) for codec in ("lz4", "zstd", "snappy", "gzip")},
    "tls": Case("TLS", tls=True),
}
