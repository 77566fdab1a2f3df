"""docs/snapshots.md is enough to check a snapshot's id, and to apply it, without our code."""

import base64
import hashlib
import json
import math
from itertools import accumulate

import msgspec
import numpy as np
import pytest
from scipy import special, stats
from sklearn import pipeline, preprocessing

import stream_scale as ss
from stream_scale.sklearn import from_sklearn
from tests.support.scalers import KINDS, each

RNG = np.random.default_rng(0)
DATA = {
    "few": np.array([0.1, 0.1, 0.1, 2, 5, 5, 40]),
    "many with ties": np.r_[RNG.lognormal(size=5000), np.full(900, 0.1), np.full(300, 3.0)],
    "float32": np.float32([0.1, 0.1, 0.7, 0.7, 2, 9]).astype(float),
    "negative": -RNG.lognormal(2, 1, 300),
}
PROBES = [1e-9, 0.05, 0.1, float(np.float32(0.1)), 0.11, 0.7, 2.9, 3, 3.1, 5, 39, 1e4]


def unpacked(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


def affine(m, x):
    if "divisor" not in m:
        return m["offset"]
    y = (x * m["shrink"] - m["center"]) / m["divisor"] * m["width"] + m["offset"]
    return min(max(y, m.get("floor", -math.inf)), m.get("ceiling", math.inf))


def rank(m, x):
    values, weights = (unpacked(m["centroids"][key]) for key in ("values", "weights"))
    flags = np.frombuffer(base64.b64decode(m["centroids"]["points"]), np.uint8)
    points = np.unpackbits(flags)[: len(values)].astype(bool)
    ties = points & (weights > 1)
    alike = np.flatnonzero(values.astype(np.float32) == np.float32(x))
    if len(alike) == 1 and ties[alike[0]]:
        tie = values[alike[0]]
        is_short = (math.frexp(tie)[0] * 2**12).is_integer() or (tie.is_integer() and tie < 2**24)
        all_float32 = (values[points].astype(np.float32) == values[points]).all()
        x = tie if x == float(np.float32(x)) or (all_float32 and not is_short) else x
    ranks = np.array([*accumulate(weights)]) - weights / 2
    steps = np.where(ties & ~points.all(), weights / 2, 0)
    x = min(max(x, values[0]), values[-1])
    heights = np.column_stack([ranks - steps, ranks, ranks + steps]) / weights.sum()
    return line(values, heights, m["normal"], x)


def line(knots, heights, normal, x):
    on_knot = heights[knots == x, 1]
    y = on_knot[0] if len(on_knot) else np.interp(x, knots.repeat(2), heights[:, ::2].ravel())
    return special.ndtri(y) if normal else y


def power(m, x):
    exponent, pivot = m["exponent"], m["pivot"]
    transform = special.boxcox if m["box_cox"] else stats.yeojohnson
    lmbda = 2 - exponent if pivot < 0 else exponent
    at_x, at_pivot = transform(np.array([x, pivot], float), lmbda)
    curve = (at_x - at_pivot) / (abs(pivot) + (not m["box_cox"])) ** exponent
    y = (curve - m["mean"]) / m["deviation"] if m["deviation"] else 0
    return min(max(y, -m.get("clip", math.inf)), m.get("clip", math.inf))


FORMULAS = {
    "affine": affine,
    "rank": rank,
    "power": power,
    "chain": lambda m, x: mapped(m["then"], mapped(m["first"], x)),
    "log": lambda m, x: math.log(x + m["shift"]),
    "polyline": lambda m, x: line(
        unpacked(m["knots"]), unpacked(m["heights"]).reshape(-1, 3), m["normal"], x
    ),
}


def mapped(mapping, x):
    return FORMULAS[mapping["kind"]](mapping, x)


def assert_as_documented(frozen, probes):
    [feature] = json.loads(frozen.snapshot().to_bytes())["banks"][0]["features"]
    answers = [mapped(feature["mapping"], x) for x in probes]
    assert frozen.transform_many(probes) == pytest.approx(answers, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "data"), [(k, d) for k in KINDS for d in DATA if (k, d) != ("box-cox", "negative")]
)
def test_the_mappings(kind, data):
    clip = True if kind in ("minmax", "maxabs") else 4
    scaler = KINDS[kind]() if "quantile" in kind else KINDS[kind](clip=clip)
    scaler.learn_many(DATA[data])
    signs = [1] if kind == "box-cox" else [1, -1]
    assert_as_documented(scaler.freeze(), [sign * x for x in PROBES for sign in signs])


@each("distribution", ["uniform", "normal"])
def test_the_mappings_of_a_converted_pipeline(distribution):
    ranks = preprocessing.QuantileTransformer(n_quantiles=50, output_distribution=distribution)
    steps = pipeline.make_pipeline(preprocessing.FunctionTransformer(np.log1p), ranks)
    probes = [x for x in PROBES if x not in (0.1, 3)]  # A tie hangs on the logarithm's last bit.
    assert_as_documented(from_sklearn(steps.fit(DATA["many with ties"][:, None])), probes)


def id_of(*parts):
    def number(text):
        return int(value) if (value := float(text)).is_integer() and abs(value) < 2**53 else value

    plain = (json.loads(json.dumps(part), parse_float=number, parse_int=number) for part in parts)
    packed = b"".join(msgspec.msgpack.encode(part, order="sorted") for part in plain)
    return hashlib.sha256(packed).hexdigest()[:16]


def test_the_id():
    inner = ss.ColumnScaler({"z": ss.RobustScaler(), "a": ss.StandardScaler()})
    scaler = ss.GroupScaler(inner, by="k")
    profile = ss.Profile.like(scaler)
    for learner in scaler, profile:
        learner.learn_one({"k": 1, "z": 1.0, "a": 1e300})
    stored = json.loads(scaler.snapshot(profile=profile).to_bytes())
    head = [stored[key] for key in ("restorable", "scaler", "profile")]
    assert stored["id"] == id_of(head, *stored["banks"])
    assert stored["order_id"] == id_of(["z", "a"])
