"""A registered Protobuf schema as descriptors, whether it comes serialized or as text."""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from stream_scale.errors import ConfigError
from stream_scale.records.registry.client import Registered

MAIN = "stream_scale_schema.proto"
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# A registry knows these without a reference, and so must we.
_BUILT_IN = re.compile(r"(google/(protobuf|type)|confluent(/types?)?)/\w+\.proto", re.ASCII)


def is_serialized(schema: Registered) -> bool:
    return re.fullmatch(r"[A-Za-z0-9+/=]+", schema.text) is not None


def read_files(schema: Registered) -> dict[str, FileDescriptorProto]:
    """The schema, named MAIN, after all the files that it imports."""
    files: dict[str, FileDescriptorProto] = {}
    for name, each in (schema.referenced | {MAIN: schema}).items():
        if is_serialized(each):
            try:
                file = FileDescriptorProto.FromString(base64.b64decode(each.text))
            except (ValueError, DecodeError) as error:
                raise ConfigError(f"cannot read the records' Protobuf schema: {error}") from None
            add_built_ins(files, file.dependency)
        else:
            add_built_ins(files, _IMPORT.findall(each.text))
            file = _compiled(each.text, files.values())
        file.name = name
        files[name] = file
    return files


def pool_of(files: Iterable[FileDescriptorProto]) -> DescriptorPool:
    pool = DescriptorPool()
    try:
        for file in files:
            pool.Add(file)
    except TypeError as error:
        raise ConfigError(f"cannot use the records' Protobuf schema: {error}") from None
    return pool


def add_built_ins(files: dict[str, FileDescriptorProto], names: Iterable[str]) -> None:
    for name in names:
        if name not in files and _BUILT_IN.fullmatch(name):
            package = "confluent_kafka.schema_registry." * name.startswith("confluent")
            with suppress(ModuleNotFoundError):  # The pool then names the file that it lacks.
                module = import_module(
                    f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2"
                )
                file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
                add_built_ins(files, file.dependency)
                file.name, files[name] = name, file


def _compiled(text: str, imported: Iterable[FileDescriptorProto]) -> FileDescriptorProto:
    with tempfile.TemporaryDirectory(prefix="stream-scale-") as folder:
        Path(folder, MAIN).write_text(text, encoding="utf-8")
        Path(folder, "in").write_bytes(FileDescriptorSet(file=imported).SerializeToString())
        options = ["-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", MAIN]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", *options]
        done = subprocess.run(protoc, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = " ".join(done.stderr.split())[:300]
            raise ConfigError(f"cannot read the records' Protobuf schema: {cause}")
        file: FileDescriptorProto = FileDescriptorSet.FromString(
            Path(folder, "out").read_bytes()
        ).file[0]
    return file
