"""Protobuf messages. Needs the `protobuf` extra."""
