"""The note that pandas leaves in an Arrow table or a Parquet file."""

import json
from collections.abc import Container, Hashable


def without_stale_types(
    metadata: dict[bytes, bytes] | None, scaled: Container[Hashable]
) -> dict[bytes, bytes] | None:
    """Return a schema's metadata without the old types of the scaled columns.

    pandas would cast them back to those. A note that cannot be read is dropped.
    """
    if not metadata or b"pandas" not in metadata:
        return metadata
    others = {key: value for key, value in metadata.items() if key != b"pandas"}
    try:
        note = json.loads(metadata[b"pandas"])
        note["columns"] = [c for c in note["columns"] if c.get("field_name") not in scaled]
    except (ValueError, TypeError, KeyError, AttributeError):
        return others
    return others | {b"pandas": json.dumps(note).encode()}
