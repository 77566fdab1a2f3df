"""Reading format 1. A snapshot of that format keeps its bytes and its id."""

from typing import Any

from stream_scale.scalers.selection import Selection

# The keys that hold floats. Its id tells 1.0 from 1, which not every JSON library does.
FLOATS = frozenset(
    [
        "bounds",
        "ceiling",
        "center",
        "clip",
        "compression",
        "deviation",
        "divisor",
        "exponent",
        "factor",
        "feature_range",
        "floor",
        "half_life",
        "latest",
        "max",
        "mean",
        "min",
        "offset",
        "pivot",
        "quantile_range",
        "residue",
        "seconds",
        "shrink",
        "squares",
        "panes",
        "width",
    ]
)


def fields_of(overall: dict[str, Any], selection: Selection) -> dict[str, Any]:
    """Work out what format 2 stores under `fields`.

    Only a feature that every record had proves that none was bare. Without that proof, a job must
    go on forwarding such records.
    """
    records, entries = overall["records"], overall["features"]
    names = [] if selection.only_rule else [entry["name"] for entry in entries]
    return {
        "bare": records > max((entry["seen"] for entry in entries), default=0),
        "apart": [n for n in names if selection.respelt(n) or selection.is_key(n)],
        "from_version_1": True,
    }


def as_written(part: Any, key: str = "") -> Any:
    """Return JSON values with each number of the type that format 1 gave it."""
    if isinstance(part, dict):
        typed = {name: as_written(item, name) for name, item in part.items()}
        return typed | {"count": float(part["count"])} if "squares" in part else typed
    if isinstance(part, list):
        return [as_written(item, key) for item in part]
    if type(part) is int and key in FLOATS:
        return float(part)
    return int(part) if type(part) is float and key not in FLOATS and part.is_integer() else part
