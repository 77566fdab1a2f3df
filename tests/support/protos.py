"""Protobuf classes from .proto text, by protoc and the protobuf library."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pyarrow as pa
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool


@cache
def compiled(text, **imported):
    """The classes by their full names. A keyword `a` is the text of the file `a.proto`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"main": text, **imported}.items():
            Path(folder, f"{name}.proto").write_text(content)
        options = ["-I.", "--include_imports", "--descriptor_set_out=out", "main.proto"]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options], cwd=folder, check=True
        )
        files = FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file
    return message_factory.GetMessages(files, DescriptorPool())


def proto_of(schema):
    """The text of a message `Reading` for an Arrow schema. Dates and decimals are text in it."""

    def message(name, fields):
        lines = []
        for number, field in enumerate(fields, 1):
            kind, label = field.type, "optional"
            if pa.types.is_list(kind):
                kind, label = kind.value_type, "repeated"
            plain = {"int64": "sint64", "null": "double", "binary": "bytes"}.get(
                str(kind), str(kind)
            )
            if pa.types.is_struct(kind):
                lines.append(message(plain := f"Inner{number}", kind))
            elif pa.types.is_timestamp(kind):
                plain = "google.protobuf.Timestamp"
            elif pa.types.is_date(kind) or pa.types.is_decimal(kind):
                plain = "string" if pa.types.is_date(kind) else "google.protobuf.DoubleValue"
            lines.append(f"{label} {plain} {field.name} = {number};")
        return f"message {name} {{ {' '.join(lines)} }}"

    imports = "".join(
        f'import "google/protobuf/{name}.proto";' for name in ("timestamp", "wrappers")
    )
    return f'syntax = "proto3"; {imports} {message("Reading", schema)}'
