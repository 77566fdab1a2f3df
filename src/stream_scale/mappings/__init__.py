"""Pure functions fitted from sketches, each with its inverse."""

from typing import Any

from stream_scale.avx2 import preferring_avx2

__path__[:] = preferring_avx2(__path__)

from stream_scale.mappings.affine import Affine
from stream_scale.mappings.chain import Chain
from stream_scale.mappings.curves import Logarithm, Polyline
from stream_scale.mappings.mapping import Mapping
from stream_scale.mappings.power import Power
from stream_scale.mappings.rank import Rank

__all__ = ["Mapping", "load_mapping"]

KINDS: dict[str, type[Affine | Rank | Power | Logarithm | Polyline]] = {
    "affine": Affine,
    "rank": Rank,
    "power": Power,
    "log": Logarithm,
    "polyline": Polyline,
}


def load_mapping(state: dict[str, Any]) -> Mapping:
    """Rebuild a mapping from its `state()`."""
    if state["kind"] == "chain":
        return Chain(load_mapping(state["first"]), load_mapping(state["then"]))
    return KINDS[state["kind"]].from_state(state)
