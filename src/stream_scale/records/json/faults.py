"""Puts the scanner's verdict on a record into words."""

import codecs

from stream_scale.records.json.grammar import MAX_BYTES, MAX_DEPTH, TOO_DEEP

_FRAMED = "it is in Schema Registry's wire format: give the registry's address with --registry"
_OTHER_VALUES = (*(bytes([first]) for first in b'["-0123456789'), b"null", b"true", b"false")


def reason_for(message: bytes, verdict: int) -> str:
    if _is_framed(message):
        return _FRAMED
    if len(message) > MAX_BYTES:
        return f"the record is larger than the limit of {MAX_BYTES >> 20} MiB"
    if verdict == TOO_DEEP:
        return f"the record is nested deeper than the limit of {MAX_DEPTH}"
    try:
        message.decode()
    except UnicodeDecodeError as error:
        return f"not valid UTF-8 (byte {error.start})"
    if message.removeprefix(codecs.BOM_UTF8).lstrip().startswith(_OTHER_VALUES):
        return "not a JSON object"
    at = -2 - verdict
    cause = "it ends too soon" if at >= len(message) else f"unexpected character (byte {at})"
    return f"not valid JSON: {cause}"


def _is_framed(value: bytes) -> bool:
    """Whether a value starts with a zero byte and a schema id that a registry could have given."""
    return len(value) > 5 and value[0] == 0 and 0 < int.from_bytes(value[1:5]) < 1 << 24
