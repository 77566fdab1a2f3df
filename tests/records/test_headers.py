import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_scale.records.headers import header_values, pack_headers, relabel, unpack_headers
from stream_scale.records.spans import Spans

names = st.sampled_from(["", "a", "ab", "é", "\udcff", "n" * 70])
pairs = st.tuples(names, st.none() | st.binary(max_size=80))
# From 64 headers on, their count takes two bytes.
own = st.lists(pairs, max_size=4) | st.lists(pairs, min_size=3, max_size=3).map(
    lambda few: few * 21
)
messages = st.lists(st.none() | own, max_size=5)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(messages, st.frozensets(names), st.lists(pairs, max_size=2), names)
def test_packed_headers_act_as_lists_do(headers, stale, added, name):
    packed = pack_headers(headers)
    assert unpack_headers(packed) == [own or None for own in headers]
    kept = [[pair for pair in own or () if pair[0] not in stale] + added for own in headers]
    assert relabel(packed, stale, added).tolist() == pack_headers(kept).tolist()
    assert header_values(packed, name).tolist() == [dict(own or ()).get(name) for own in headers]


def test_they_are_packed_as_kafka_packs_them():
    assert pack_headers([[("a", b"bc"), ("d", None)]])[0] == b"\x04\x02a\x04bc\x02d\x01"
    assert unpack_headers(Spans.of([b"\x00", b"", None])) == [None, None, None]


@pytest.mark.parametrize("data", [b"\x02\x02a", b"\x02\x01\x01", b"\x02\x7ea\x01", b"\x00\x00"])
def test_bytes_that_are_not_headers_are_refused(data):
    with pytest.raises(ValueError, match="not packed headers"):
        relabel(Spans.of([data]), frozenset(), [])
