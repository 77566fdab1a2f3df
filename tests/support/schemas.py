"""Short ways to write Avro schemas, and a scaler whose results need no calculator."""

import pyarrow as pa

import stream_scale as ss


def record(name="Reading", /, **fields):
    """A value is a field's type, or a tuple of its type and its default."""
    listed = [
        {
            "name": key,
            **dict(zip(("type", "default"), v if isinstance(v, tuple) else (v,), strict=False)),
        }
        for key, v in fields.items()
    ]
    return {"type": "record", "name": name, "namespace": "plant", "fields": listed}


def halving(*patterns, learned=None, keep_raw=False, on_unknown="raise"):
    scaler = ss.ColumnScaler(dict.fromkeys(patterns, ss.MaxAbsScaler()), keep_raw=keep_raw)
    scaler.learn_one(dict.fromkeys(learned or patterns, 2))
    return scaler.freeze(on_unknown=on_unknown)


def avro_schema_of(schema, name="Reading"):
    """The Avro record for an Arrow schema or struct, with every field nullable."""
    return record(name, **{f.name: (["null", _avro_type(f)], None) for f in schema})


def _avro_type(field):
    kind, types = field.type, pa.types
    if types.is_struct(kind):
        return avro_schema_of(kind, f"{field.name}_record")
    if types.is_list(kind):
        return {"type": "array", "items": ["null", _avro_type(kind.value_field)]}
    if types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if types.is_timestamp(kind):
        return {"type": "long", "logicalType": "timestamp-micros"}
    if types.is_date(kind):
        return {"type": "int", "logicalType": "date"}
    if types.is_integer(kind):
        return "long"
    return {"bool": "boolean", "binary": "bytes", "null": "double"}.get(str(kind), str(kind))
