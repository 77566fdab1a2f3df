"""Records that are JSON objects."""

from stream_scale.errors import ConfigError
from stream_scale.records.codec import Codec, Headers, Values
from stream_scale.records.json.cells import CellFinder
from stream_scale.records.json.splice import read_numbers, write_numbers
from stream_scale.records.needs import Needs
from stream_scale.records.rows import Floats, Rows


class JsonRows(Rows):
    """Decoded JSON messages, and where their cells lie."""

    def __init__(self, needs: Needs, values: Values) -> None:
        super().__init__(len(values))
        self._keep_raw = needs.keep_raw
        self._messages = list(values)
        self._spans = CellFinder(self, needs).find(self._messages)
        self.numbers = read_numbers(self, self._messages, self._spans)

    def encode(self, scaled: Floats) -> list[bytes | None]:
        return write_numbers(self, self._messages, self._spans, scaled, self._keep_raw)


class JsonCodec(Codec):
    """One JSON object in UTF-8 to a message. Only the scaled numbers change, byte for byte."""

    def decode(self, needs: Needs, values: Values, headers: Headers | None) -> Rows:
        rows = JsonRows(needs, values)
        if any(_is_framed(values[row] or b"") for row in rows.bad):
            raise ConfigError(
                "the records are in Schema Registry's wire format: give its address with --registry"
            )
        return rows


def _is_framed(value: bytes) -> bool:
    """Whether a value starts with a zero byte and a schema id that a registry could have given."""
    return len(value) > 5 and value[0] == 0 and 0 < int.from_bytes(value[1:5]) < 1 << 24
