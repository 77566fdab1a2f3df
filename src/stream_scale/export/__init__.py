"""A frozen scaler for other runtimes: as an ONNX model, as SQL, or as the smallest snapshot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_scale.defaults import SQL_DIALECTS
from stream_scale.errors import needing
from stream_scale.export.model_inputs import require_frozen
from stream_scale.scalers import FrozenScaler
from stream_scale.scalers.parameters import choice
from stream_scale.snapshot import Snapshot

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["join_onnx", "to_onnx", "to_serving", "to_sql"]


def to_onnx(frozen: FrozenScaler) -> "ModelProto":
    """Return a model from `X`, doubles with the columns of `frozen.order`, to `scaled`."""
    with needing("export", "ONNX"):
        from stream_scale.export.onnx_model import scaler_model
    return scaler_model(frozen)


def join_onnx(frozen: FrozenScaler, model: "ModelProto") -> "ModelProto":
    """Return one model that scales `X` as `to_onnx` does, and gives `model`'s outputs for that."""
    with needing("export", "ONNX"):
        from stream_scale.export.onnx_model import joined_model
    return joined_model(frozen, model)


def to_sql(
    frozen: FrozenScaler,
    *,
    dialect: str = "duckdb",
    table: str = "records",
    keep: Sequence[str] = (),
) -> str:
    """Return a SELECT of the `keep` columns of `table`, and then of its features, scaled."""
    choice("dialect", dialect, *SQL_DIALECTS)
    with needing("export", "SQL"):
        from stream_scale.export.sql_query import query
    return query(frozen, dialect, table, [keep] if isinstance(keep, str) else keep)


def to_serving(frozen: FrozenScaler) -> Snapshot:
    """Return the mappings alone: no sketches, no profile, and no keys of unused groups."""
    overall, *groups = require_frozen(frozen).saved_banks(mappings=True)
    # A scaler with groups must have had one. An empty key stands in, and no record has that.
    stand_in = [group | {"key": [""] * len(group["key"])} for group in groups[:1]]
    banks = [overall, *([bank for bank in groups if bank["features"]] or stand_in)]
    bare = Snapshot.of(frozen.snapshot().config, banks, restorable=False)
    return bare.with_metadata(exported_from=frozen.id)
