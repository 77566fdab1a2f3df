"""Lists, fills, labels and quoted numbers in JSON records, against the library's own records."""

import json
import logging
import random

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.records.batch import Messages
from stream_scale.records.json import scans
from stream_scale.records.json.codec import JsonCodec
from tests.support.codecs import Coder
from tests.support.schemas import halving

codec = Coder()


def assert_as_library(blank, records, styles=({}, {"indent": 1})):
    reference, learned = blank.clone(), []
    for record in records:
        reference.learn_one(record)
        learned.append(reference.transform_one(record))
    frozen = reference.freeze()
    served = [frozen.transform_one(record) for record in records]
    messages = [json.dumps(r, **styles[i % len(styles)]).encode() for i, r in enumerate(records)]
    for size in (1, 7, len(records)):
        scaler = blank.clone()
        batches = [messages[start : start + size] for start in range(0, len(messages), size)]
        outputs = [value for b in batches for value in codec.learn_transform(scaler, b).values]
        assert list(map(json.loads, outputs)) == learned
        assert scaler.describe() == reference.describe()
        assert [json.loads(v) for b in batches for v in codec.transform(frozen, b).values] == served


@pytest.mark.parametrize("keep_raw", [False, True])
@pytest.mark.parametrize("inner", [ss.Normalizer(), ss.StandardScaler()], ids=repr)
def test_a_list_is_scaled_in_place(inner, keep_raw):
    rng = random.Random(0)

    def numbers():
        return [rng.choice([None, *[rng.gauss(0, 1)] * 9]) for _ in range(rng.randint(0, 4))]

    records = [{"e": numbers(), "x": i, "n": {"e": numbers()}, "other": [1]} for i in range(60)]
    columns = {"e": inner, "x": ss.MaxAbsScaler(), "n.e": ss.MinMaxScaler()}
    assert_as_library(ss.ColumnScaler(columns, keep_raw=keep_raw), records)


def test_a_list_keeps_its_spacing_and_its_copy_keeps_its_text():
    scaler = ss.ColumnScaler({"e": ss.Normalizer()}, keep_raw=True)
    messages = [b'{"e": [ 3.0 , 4e0,NaN ] ,"k":1}', b'{"e":[1,"x"]}', b'{"e":[],"e_raw":1}']
    outcome = codec.learn_transform(scaler, messages)
    assert outcome.values[0] == b'{"e": [ 0.6 , 0.8,null ],"e_raw": [ 3.0 , 4e0,null ] ,"k":1}'
    assert "'e[1]'" in outcome.bad[1]
    assert "'e_raw'" in outcome.bad[2]


@pytest.mark.parametrize("keep_raw", [False, True])
@pytest.mark.parametrize("fill", ["mean", 3])
@pytest.mark.parametrize("names", [["x", "load_ms", "n.a", "n.m.b"], ["x", "l*", "n.*"]])
@pytest.mark.thorough
def test_gaps_are_filled_where_the_library_fills_them(names, fill, keep_raw):
    rng = random.Random(0)

    def some(**fields):
        return {k: rng.choice([v, v, None]) for k, v in fields.items() if rng.random() < 0.7}

    def number():
        return rng.gauss(5, 1)

    records = [
        some(load_ms=number(), n=some(a=number(), m=some(b=number())), id="k") | {"x": number()}
        for _ in range(60)
    ]
    columns = dict.fromkeys(names, ss.StandardScaler())
    assert_as_library(ss.ColumnScaler(columns, fill=fill, keep_raw=keep_raw), records)


def filling(*names):
    scaler = ss.ColumnScaler(dict.fromkeys(names, ss.MaxAbsScaler()), fill=1)
    scaler.learn_one(dict.fromkeys(names, 2))
    return scaler.freeze()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (b'{"x":2} ', b'{"x":1.0,"n":{"a_b":0.5}} '),
        (b'{"x":2,"n":{ }}', b'{"x":1.0,"n":{ "a_b":0.5}}'),
        (b'{"n":null,"x":2}', b'{"n":{"a_b":0.5},"x":1.0}'),
        (b'{"x":2,"n":"off"}', b'{"x":1.0,"n":"off","n.a_b":0.5}'),
        (b'{"n.a_b":2}', b'{"n.a_b":1.0,"x":0.5}'),
        (b'{"n":{"aB":2}}', b'{"n":{"aB":1.0},"x":0.5}'),
    ],
)
def test_an_absent_feature_is_added_beside_the_bytes_that_came(given, expected):
    assert codec.transform(filling("x", "n.a_b"), [given]).values == [expected]
    others = [b'{"x":2,"n":{"a_b":2}}', b'{"X":2,"n":{"aB":2}}']
    for other in others:
        assert codec.transform(filling("x", "n.a_b"), [other, given]).values[1] == expected


def test_a_fill_does_not_hide_a_record_with_none_of_the_features():
    outcome = codec.transform(filling("x"), [b'{"payload":{"x":1}}', b'{"x":null}'])
    assert (list(outcome.bad), outcome.values[1]) == ([0], b'{"x":0.5}')


def test_labels_are_coded_once_for_each_spelling():
    selection = ss.GroupScaler(ss.StandardScaler(), "site_id").selection
    keys = [b'"a"', b"7", b'"a"', b"null", b'"\\u0061"', b"18446744073709551617", b"9" * 5000]
    messages = [b'{"site_id":%s,"x":1}' % key for key in keys]
    messages += [b'{"x":1}', b'{"siteId":1,"site_id":2}', b'{"siteId":1,"site_id":null}']
    messages += [b'{"site_id":"\\ud800"}', b'{"siteId":1,"SiteID":2}']
    batch = JsonCodec().decode(Messages.of(messages), selection)
    codes, values = batch.labels["site_id"]
    expected = ["a", 7, "a", None, "a", 2**64 + 1, "9" * 5000, None, 2, 1, "\\ud800"]
    assert [values[code] for code in codes[:-1]] == expected
    assert codes[0] == codes[2]
    assert batch.bad == {11: "two fields stand for 'site_id'"}


def test_a_time_with_escapes_is_read_as_one_without():
    times = [b"2026-01-01T01:00:00+01:00", b"2026-01-01T01:00:00\\u002B01:00"]
    for some in (times[:1], times):
        messages = [b'{"a":1,"t":"%s"}' % time for time in some] + [b'{"a":1,"t":1767225600000}']
        outcome = Coder(time_field="t").read(ss.Profile(["a"]).selection, messages)
        assert outcome.features().times.tolist() == [1767225600] * len(messages)


def test_half_a_surrogate_pair_in_an_unscaled_field_is_no_fault():
    rest = b',"note":"\\ud83d","\\udc00":{"\\ud800":["\\udfff"]}}'
    for frozen in (halving("a"), halving("*", learned=["a"])):
        assert codec.transform(frozen, [b'{"a":1' + rest]).values == [b'{"a":0.5' + rest]


def test_quoted_numbers_are_read_with_the_option_that_the_reason_names():
    messages = [b'{"a":"1","b":"-2.5e1"}', b'{"a":"NaN","b":4}', b'{"a":"1,5"}', b'{"a":" 1"}']
    refused = codec.transform(halving("a", "b"), messages).bad
    assert ["--quoted-numbers" in refused[row] for row in range(4)] == [True, True, False, False]
    outcome = Coder(quoted_numbers=True).transform(halving("a", "b", keep_raw=True), messages)
    assert outcome.values[:2] == [
        b'{"a":0.5,"a_raw":"1","b":-12.5,"b_raw":"-2.5e1"}',
        b'{"a":null,"a_raw":"NaN","b":2.0,"b_raw":4}',
    ]
    assert sorted(outcome.bad) == [2, 3]


def test_quoted_numbers_under_a_glob_are_named_once(caplog):
    scaler = ss.StandardScaler()
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            assert not codec.learn(scaler, [b'{"a":1,"bytes":"12","name":"x"}'] * 2).bad
    [warning] = caplog.messages
    assert "'bytes'" in warning
    assert "--quoted-numbers" in warning


def test_memory_follows_the_data_where_keys_are_ids(monkeypatch):
    selection = ss.ColumnScaler({"x": ss.StandardScaler(), "m.*": ss.StandardScaler()}).selection

    monkeypatch.setattr(scans, "_HEAVIEST_SCANNER", 1 << 20)
    held = []
    for first in range(0, 6000, 1000):
        messages = [b'{"x":1,"m":{"%d":1}}' % key for key in range(first, first + 1000)]
        pieces = list(JsonCodec().decode(Messages.of(messages), selection).features())
        assert sum(np.isfinite(piece.values).sum() for piece in pieces) == 2000
        assert max(piece.values.size for piece in pieces) < 50_000
        held.append(sum(scanner.weight for scanner in scans._idle_scanners(selection, "")))
    assert 0 < max(held) <= 1 << 20


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'{"a":' * 34 + b"1" + b"}" * 34, "more than 32 levels"),
        (b'{"%s":{"a":1}}' % (b"k" * 1001), "longer than the limit"),
    ],
    ids=["deep", "long"],
)
def test_a_glob_reaches_only_so_far(message, reason):
    assert reason in codec.learn(ss.StandardScaler(), [message]).bad[0]
    assert not codec.learn(ss.ColumnScaler({"x": ss.StandardScaler()}), [message]).bad
    assert not codec.learn(ss.StandardScaler(), [b'{"a":' * 33 + b"1" + b"}" * 33]).bad
