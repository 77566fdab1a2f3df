"""Records that are JSON objects."""

from stream_scale.records.batch import Decoded, Messages
from stream_scale.records.codec import Codec
from stream_scale.records.formats import Formats
from stream_scale.records.json.batch import JsonBatch
from stream_scale.records.json.envelopes import EnvelopeBatch, may_have_envelopes
from stream_scale.records.json.scans import Scanned, scanned
from stream_scale.scalers.selection import Selection


class JsonCodec(Codec):
    """One JSON object in UTF-8 to a message. Only the scaled numbers change, byte for byte."""

    def decode(self, messages: Messages, selection: Selection) -> Decoded:
        return json_batch(messages, selection, self.formats, scanned(messages.values, selection))


def json_batch(
    messages: Messages, selection: Selection, formats: Formats, found: Scanned
) -> JsonBatch:
    kind = EnvelopeBatch if may_have_envelopes(found.scan) else JsonBatch
    return kind(messages, selection, formats, found)
