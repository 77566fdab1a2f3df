"""The scanner's verdicts and cells, against the standard library's parser."""

import json
import math
import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.records.batch import NUMBER, Messages
from stream_scale.records.json.codec import JsonCodec
from stream_scale.records.json.splice import Cells, spliced
from stream_scale.records.spans import Spans

EVERYTHING = ss.StandardScaler().selection
NOTHING = ss.ColumnScaler({"absent": ss.StandardScaler()}).selection


def decode(messages, selection=EVERYTHING):
    return JsonCodec().decode(Messages.of(messages), selection)


def parsed(message):
    """The record, or None. Only a byte order mark is taken out of the standard parser's way."""
    try:
        record = json.loads(message.decode("utf-8-sig"))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def leaves(record, prefix=""):
    for key, value in record.items():
        name = prefix + key.encode(errors="backslashreplace").decode()
        if isinstance(value, dict):
            yield from leaves(value, f"{name}.")
        else:
            yield name, value


def cells_of(batch, row):
    cells = slice(batch.starts[row], batch.starts[row + 1])
    found = zip(batch.columns[cells], batch.numbers[cells], batch.kinds[cells], strict=True)
    return {
        batch.names[column]: (number if math.isfinite(number) else None) if kind == NUMBER else ""
        for column, number, kind in found
    }


def as_cell(value):
    if isinstance(value, str | list):
        return ""
    number = math.nan if value is None else float(str(+value))
    return number if math.isfinite(number) else None


def assert_agrees(messages):
    """Fields that are wanted and fields that are skipped take different ways through the code."""
    records = list(map(parsed, messages))
    invalid = {row for row, record in enumerate(records) if record is None}
    skipped, batch = decode(messages, NOTHING), decode(messages)
    assert [messages[row] for row in invalid ^ set(skipped.bad)] == []
    for row, (record, output) in enumerate(zip(records, skipped.encode(), strict=True)):
        if record is None:
            assert row in batch.bad
            continue
        expected = json.loads(messages[row].decode("utf-8-sig"), parse_constant=lambda _: None)
        assert json.loads(output.decode(), parse_constant=pytest.fail) == expected
        cells = [(name, as_cell(value)) for name, value in leaves(record)]
        if len(dict(cells)) < len(cells):
            assert "two fields" in batch.bad[row]
        else:
            assert (batch.bad.get(row), cells_of(batch, row)) == (None, dict(cells)), messages[row]
    return len(messages) - len(invalid)


SEEDS = [
    b'{"a":-1.5e3,"n":{"b":NaN,"k":[1,"\\u00e9\\"",{"z":[]}],"b":2},"g":"x","t":12,"n.c":0}',
    b'\xef\xbb\xbf { "a" : 0.12345678901234567890E+10 ,\r\n\t"b":[true,false,null,-Infinity] } ',
    '{"żółć":"日本語 🙂 longer than a word","\\u017c":1,"\\ud800":"\\udc00\\/"}'.encode(),
    b'{"a":true,"b":false,"c":null,"d":Infinity,"e":"12","f":{},"":{"":-0},"a":{"a":1E-2}}',
]
PIECES = [
    *(bytes([letter]) for letter in b'{}[]",:\\-+.eE019 \n\t\x00\x1f\x7f/ubN'),
    *(
        bytes([letter])
        for letter in b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5\xff"
    ),
    *(b"null", b"true", b"NaN", b"Infinity", b'"a":1,', b"\\u12", b'{"a":', b"12345678"),
]


def damaged(rng):
    message = bytearray(rng.choice(SEEDS))
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(message) + 1)
        message[at : at + rng.randint(0, 2)] = b"".join(rng.choices(PIECES, k=rng.randint(0, 2)))
    return bytes(message)


def test_damaged_records_get_the_standard_verdict():
    rng = random.Random(0)
    assert 8000 < assert_agrees([damaged(rng) for _ in range(25_000)]) < 17_000


def test_a_record_cut_short_is_not_completed_by_the_bytes_after_it():
    for seed in SEEDS:
        whole = seed.rstrip()
        cuts = Spans(whole, np.zeros(len(whole) + 1), np.arange(len(whole), -1, -1))
        assert sorted(decode(cuts).bad) == list(range(1, len(whole) + 1))


def test_every_edge_of_utf8():
    edges = b"\x22\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0"
    rests = [
        b"",
        *(bytes([a, *b]) for a in edges for b in [(), *zip(edges), *((e, e) for e in edges)]),
    ]
    rests += [b"\x90\x80\x7f", b"\x90\x80\xc0", b"\x90\xc0\x80"]
    texts = [bytes([lead]) + rest for lead in range(0x7F, 0x100) for rest in rests]
    assert assert_agrees([b'{"a":"%s"}' % text for text in texts]) > 500


def test_every_byte_at_every_place_of_a_word():
    texts = [b"1" * at + bytes([byte]) + b"1" * 9 for at in range(10) for byte in range(256)]
    forms = (
        b'{"a":"%s"}',
        b'{"%s":1}',
        b'{"a":%s}',
        b'{"a":0.%s}',
        b'{"a":"\\%s"}',
        b'{"a":"\\u%s"}',
    )
    assert assert_agrees([form % text for form in forms for text in texts]) > 2000


_keys = st.text('ab._é\\"\n', max_size=12) | st.text(max_size=3)
_leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
_values = st.recursive(_leaves, lambda v: st.lists(v) | st.dictionaries(_keys, v), max_leaves=8)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(_keys, _values, max_size=4), min_size=1, max_size=4))
def test_any_valid_record_in_any_style(records):
    styles = {}, {"indent": 1, "ensure_ascii": False}, {"separators": (",", ":"), "sort_keys": True}
    messages = [json.dumps(record, **style).encode() for style in styles for record in records]
    assert assert_agrees(messages) == len(messages)


def test_a_key_that_differs_from_the_expected_one_in_any_byte_is_another_key():
    for size in range(1, 20):
        keys = [b"k" * at + b"x" + b"k" * (size - at - 1) for at in range(size)]
        keys += [b"k" * (size - 1), b"k" * (size + 1)]
        assert_agrees([b'{"%s":1}' % each for key in keys for each in (b"k" * size, key)])


def test_numbers_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    texts = [b"9007199254740993", b"2.2250738585072011e-308", b"4.9e-324", b"1e-999", b"-0"]
    texts += [b"1.00000000000000011102230246251565404236316680908203125" + b"0" * 900 + b"1"]
    texts += [
        b"%d.%de%d" % (rng.getrandbits(size), rng.getrandbits(size), rng.randint(-330, 270))
        for size in range(1, 100)
        for _ in range(20)
    ]
    for size, point, ending in product(
        range(12, 24), range(1, 24), (b"", b"e1", b"E-02", b"e+000")
    ):
        digits = b"%d" % rng.randrange(10 ** (size - 1), 10**size)
        number = b".".join(filter(None, (digits[:point], digits[point:]))) + ending
        texts += [number, b"-" + number]
    numbers = decode([b'{"a":%s}' % text for text in texts]).numbers
    assert numbers.tobytes() == np.array(list(map(float, texts))).tobytes()


@pytest.mark.parametrize(
    ("firsts", "starts", "sizes", "keeps"),
    [
        ([0, 1, 1], [5], [3], []),
        ([0, 0, 1], [5], [1], []),
        ([0, 2, 2], [5, 4], [1, 1], []),
        ([0, 1, 2], [5], [1], []),
        ([0, 1], [5], [1], []),
        ([0, 1, 1], [5], [-1], []),
        ([0, 1, 1], [1], [1], [True]),
    ],
)
def test_a_cell_outside_its_message_is_refused(firsts, starts, sizes, keeps):
    messages = Spans.of([b'{"a":1}', b'{"a":2}'])
    texts, ones = Spans(messages.data, starts, sizes), np.ones(len(starts))
    cells = Cells(np.array(firsts), texts, ones, ones > 0, np.array(keeps, np.bool_))
    with pytest.raises(ValueError, match="outside"):
        spliced(messages, np.ones(2, np.bool_), cells)
