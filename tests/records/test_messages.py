from dataclasses import replace

from stream_scale.records.batch import Messages
from stream_scale.records.spans import Spans


def in_one_buffer(data):
    """A message as a fetch has it: a byte of key, two of value, and no headers."""
    key, value, none = Spans(data, [0], [1]), Spans(data, [1], [2]), Spans(data, [0], [-1])
    return replace(Messages.of(value), keys=key, headers=none)


def test_joined_messages_copy_a_buffer_that_their_columns_share_only_once():
    whole = Messages.concatenate([in_one_buffer(b"abc"), in_one_buffer(b"def")])
    assert whole.keys.tolist() == [b"a", b"d"]
    assert whole.values.tolist() == [b"bc", b"ef"]
    assert whole.headers.tolist() == [None, None]
    assert whole.values.data.tobytes() == b"abcdef"
    assert whole.keys.data.ctypes.data == whole.values.data.ctypes.data
