import json
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_scale as ss
from stream_scale.records.json.grammar import MAX_BYTES, MAX_DEPTH
from stream_scale.records.scale import plan_for
from stream_scale.scalers.spelling import fold
from tests.support.codecs import Coder
from tests.support.schemas import halving

codec = Coder()


def scaled(frozen, message):
    outcome = codec.transform(frozen, [message])
    assert not outcome.bad
    return outcome.values[0]


def test_a_tombstone_is_forwarded_and_not_learned():
    scaler = ss.StandardScaler()
    outcome = codec.learn_transform(scaler, [b'{"a":1}', None, b'{"a":3}'])
    assert outcome.values == [b'{"a":0.0}', None, b'{"a":1.0}']
    assert scaler.records == 2


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'{"a":', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"a":1} {"a":2}', "not valid JSON"),
        (b'{"a":01}', "not valid JSON"),
        (b'{"a":NaNa}', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b"null", "not a JSON object"),
        (b'{"a":"x"}', "'a'"),
        (b'{"a":"1.5"}', "'a'"),
        (b'{"a":[1]}', "'a'"),
        (b'{"a":{"b":1}}', "'a'"),
        (b'{"a":1,"note":"\xff"}', "UTF-8"),
        ('{"a":1}'.encode("utf-16-be"), "not valid JSON"),
        (b'{"a":1,"b":' + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b"}", "nested deeper"),
        (b'{"a":1,"b":' + b"[" * 1_000_000, "nested deeper"),
        (b'{"a":1,"b":"' + b"x" * MAX_BYTES + b'"}', "larger than"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_bad_record_keeps_its_bytes_and_the_rest_flow(message, reason):
    messages = [b'{"a":1}', message, b'{"a":4}']
    outcome = codec.transform(halving("a"), messages)
    assert outcome.values == [b'{"a":0.5}', message, b'{"a":2.0}']
    assert list(outcome.bad) == [1]
    assert reason in outcome.bad[1]
    assert outcome.features().values.tolist() == [[1], [4]]

    with_bad, without = (ss.ColumnScaler({"a": ss.StandardScaler()}) for _ in range(2))
    assert list(codec.learn(with_bad, messages).bad) == [1]
    codec.learn(without, messages[::2])
    assert with_bad.snapshot().id == without.snapshot().id
    assert list(codec.read(plan_for(with_bad, None), messages).bad) == [1]


def test_nesting_up_to_the_limit_and_brackets_in_text_pass():
    deep = b"[" * (MAX_DEPTH - 1) + b"]" * (MAX_DEPTH - 1)
    rest = b',"b":' + deep + b',"c":"' + b"{" * 500 + b'"}'
    assert scaled(halving("a"), b'{"a":1' + rest) == b'{"a":0.5' + rest


@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity", "null", "1e999", "9" * 5000])
def test_what_is_not_finite_is_missing(word):
    message = f'{{"a": {word}, "b": 1, "note": "\\"NaN\\\\", "c": "-Infinity"}}'
    expected = message.replace(word, "null", 1).replace('"b": 1', '"b": 0.5')
    assert scaled(halving("a", "b"), message.encode()).decode() == expected
    scaler = ss.StandardScaler()
    codec.learn(scaler, [b'{"a":1}', message.encode()])
    assert (scaler.describe()["a"]["count"], scaler.describe()["a"]["missing"]) == (1, 1)


def test_untouched_fields_keep_their_bytes():
    rest = (
        ', "id": 18446744073709551617, "price": 0.1234567890123456789012345, "big": 1E400,\n'
        ' "nested": {"a": 1.10, "list": [1.0, {"a": 2}]}, "text": "żółć \\u00e9 🙂"}'
    ).encode()
    assert scaled(halving("a"), b'{"a" : 3' + rest) == b'{"a" : 1.5' + rest


def test_booleans_count_as_0_and_1():
    assert scaled(halving("a", "b"), b'{"a":true,"b":false}') == b'{"a":0.5,"b":0.0}'


def test_a_byte_order_mark_is_dropped():
    assert scaled(halving("a"), b'\xef\xbb\xbf{"a":1}') == b'{"a":0.5}'


def test_dotted_names_reach_into_objects():
    frozen = halving("m.cpu.*", "n.x", learned=["m.cpu.user", "n.x"])
    assert (
        scaled(frozen, b'{"m":{"cpu":{"user":1,"name":"x"},"disk":1},"n.x":1}')
        == b'{"m":{"cpu":{"user":0.5,"name":"x"},"disk":1},"n.x":0.5}'
    )
    assert scaled(frozen, b'{"m":null,"n":3}') == b'{"m":null,"n":3}'
    assert "'n.x'" in codec.transform(frozen, [b'{"n":{"x":1},"n.x":1}']).bad[0]


def test_a_nested_feature_that_a_table_taught_is_scaled_in_records_too():
    assert scaled(halving("*", learned=["a.b"]), b'{"a":{"b":1}}') == b'{"a":{"b":0.5}}'


def test_the_last_of_a_repeated_key_counts():
    assert json.loads(scaled(halving("a", "b"), b'{"a":1,"b":2,"a":8}')) == {"a": 4, "b": 1}


def test_keep_raw_copies_the_text():
    frozen = halving("n.a", 'q"\\', keep_raw=True)
    assert (
        scaled(frozen, b'{"n":{"a":1.50},"q\\"\\\\": null}')
        == b'{"n":{"a":0.75,"a_raw":1.50},"q\\"\\\\": null,"q\\"\\\\_raw": null}'
    )
    assert "n.a_raw" in codec.transform(frozen, [b'{"n":{"a":1,"a_raw":2}}']).bad[0]


def test_an_unknown_match_of_a_glob_is_bad_or_passes_untouched():
    message = b'{"x1":1,"x2":18446744073709551617}'
    assert "'x2'" in codec.transform(halving("x*", learned=["x1"]), [message]).bad[0]
    passing = halving("x*", learned=["x1"], on_unknown="pass")
    assert scaled(passing, message) == b'{"x1":0.5,"x2":18446744073709551617}'


def test_text_under_a_glob_passes_unless_the_feature_has_held_a_number():
    messages = [b'{"x1":1,"x2":"text"}', b'{"x1":"text"}']
    for outcome in (
        codec.transform(halving("x*", learned=["x1"]), messages),
        codec.learn(ss.StandardScaler(), messages),
    ):
        assert list(outcome.bad) == [1]


def test_a_framed_record_is_bad_with_advice():
    bad = codec.transform(halving("a"), [b'{"a":1}', b"\0\0\0\0\7\2\4"]).bad
    assert list(bad) == [1]
    assert "--registry" in bad[1]


@pytest.mark.parametrize(
    "value",
    ["2026-01-01T00:00:00Z", "2026-01-01 01:00+01:00", "2026-01-01", "1767225600", 1767225600.0]
    + [1767225600 * 1000**n for n in range(4)],
)
def test_a_time_field_overrides_the_timestamps(value):
    records = [{"a": 1, "at": {"t": value}}, {"a": 2}, {"a": 3, "at": {"t": "01/02/2026"}}]
    messages = [json.dumps(record).encode() for record in records]
    outcome = Coder(time_field="at.t").read(ss.Profile(["a"]).selection, messages, [1, 2, 3])
    assert outcome.features().times.tolist() == [1767225600]
    assert "missing" in outcome.bad[1]
    assert "01/02/2026" in outcome.bad[2]


@pytest.mark.slow
def test_ever_new_names_take_no_matrix():
    messages = [b'{"x%d":2}' % number for number in range(30_000)]
    outcome = codec.learn_transform(ss.MaxAbsScaler(), messages)
    assert outcome.values == [message.replace(b":2", b":1.0") for message in messages]


_leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
_anything = st.recursive(
    _leaves, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=6
)


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(), st.dictionaries(st.text(), _anything, max_size=4), st.sampled_from([None, 1]))
def test_it_agrees_with_the_standard_library(number, others, indent):
    message = json.dumps({**others, "a": number}, indent=indent, ensure_ascii=bool(indent))
    expected = json.loads(message, parse_constant=lambda _: None)
    expected["a"] = number / 2 if math.isfinite(number) else None
    assert json.loads(scaled(halving("a"), message.encode())) == expected


def test_damaged_messages_are_bad_or_come_out_as_json():
    rng = random.Random(1)
    whole = b'{"a":-1.5e3,"n":{"b":NaN,"k":[1,"\\u00e9\\""]},"g":"x","t":12}'
    messages = []
    for _ in range(20_000):
        message = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(message))
            message[at : at + rng.randint(0, 2)] = rng.choices(
                b'{}[]",:\\-.e1N \xff', k=rng.randint(0, 2)
            )
        messages.append(bytes(message))
    columns = ss.ColumnScaler(dict.fromkeys(["a", "n.*"], ss.StandardScaler()), keep_raw=True)
    outcome = Coder(time_field="t").learn_transform(ss.GroupScaler(columns, "g"), messages)
    good = [index for index in range(len(messages)) if index not in outcome.bad]
    assert 500 < len(good) < 19_000
    for index in good:
        assert "t" in map(fold, json.loads(outcome.values[index], parse_constant=pytest.fail))


def test_a_message_fares_the_same_alone_and_among_others_of_its_shape():
    usual = b'{"a":1,"b":2,"n":{"c":3},"id":4}'
    unusual = [
        b'{"id":4,"n":{"c":3},"b":2,"a":1}',
        b'{"a":1,"b":2,"a":8}',
        b'{"\\u0061":1}',
        b'{"a":NaN}',
        b'{"a":"x"}',
        b'{"a":1,"a_raw":1}',
        b'{"a":1,"id":"\xff"}',
        b'{"a":1,"id":' + b"[" * 200 + b"]" * 200 + b"}",
        b'{"a":1,"q\\"":1}',
        b"[1]",
    ]
    frozen = halving("a", "b", "n.c", keep_raw=True)
    for message in unusual:
        alone = codec.transform(frozen, [message])
        among = codec.transform(frozen, [usual] * 100 + [message] * 2)
        assert among.values[-2:] == alone.values * 2
        assert list(among.bad.values()) == list(alone.bad.values()) * 2


def untidy_records(count):
    rng = random.Random(0)
    for number in range(count):
        fields = [(name, rng.lognormvariate(0, 2)) for name in "abcde" if rng.random() < 0.9]
        fields += [("g", rng.choice("xyz")), ("n", None)]
        if number % 97 == 96:
            fields.append((f"only_in_bad_{number}", 1))
        rng.shuffle(fields)
        yield dict(fields) | ({"a": "text"} if number % 97 == 96 else {})


@pytest.mark.slow
@pytest.mark.parametrize(
    "blank",
    [
        ss.StandardScaler(),
        ss.MinMaxScaler(window_size=20),
        ss.QuantileTransformer(output_distribution="normal"),
        ss.PowerTransformer(),
        ss.ColumnScaler({"a": ss.MaxAbsScaler(), "[b-e]": ss.Normalizer(norm="l1")}),
        ss.ColumnScaler({"a": ss.RobustScaler(), "[b-e]": ss.Normalizer()}, keep_raw=True),
        ss.GroupScaler(ss.StandardScaler(), "g", min_count=3),
    ],
    ids=repr,
)
def test_any_cut_into_batches_gives_the_bits_of_the_library(blank):
    records = list(untidy_records(600))
    reference, expected = blank.clone(), []
    for record in records:
        if record.get("a") != "text":
            reference.learn_one(record)
        expected.append(record if record.get("a") == "text" else reference.transform_one(record))
    messages = [json.dumps(record).encode() for record in records]
    frozen, profiles = reference.freeze(), set()
    served = [r if r.get("a") == "text" else frozen.transform_one(r) for r in records]
    for size in (1, 7, 50, 600):
        scaler, profile = blank.clone(), ss.Profile.like(blank)
        batches = [messages[start : start + size] for start in range(0, 600, size)]
        learned = [codec.learn_transform(scaler, batch, profile=profile) for batch in batches]
        assert [json.loads(value) for each in learned for value in each.values] == expected
        assert scaler.snapshot().id == reference.snapshot().id
        assert [json.loads(v) for b in batches for v in codec.transform(frozen, b).values] == served
        profiles.add(profile.snapshot().id)
    assert len(profiles) == 1


def test_numbers_keep_their_bits_through_text():
    numbers = np.random.default_rng(0).integers(0, 1 << 63, 20_000).view(np.float64)
    numbers = numbers[np.isfinite(numbers)].tolist()
    identity = ss.StandardScaler(with_mean=False, with_std=False)
    outcome = codec.learn_transform(identity, [b'{"a":%r}' % number for number in numbers])
    assert [json.loads(value)["a"] for value in outcome.values] == numbers
