"""Snapshots that a release has stored must always open, whole."""

import base64
import hashlib
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from scipy import stats

import stream_scale as ss
from stream_scale.snapshot import VERSION

HERE = Path(__file__).parent
SAMPLES = sorted(HERE.glob("version-*/*.expected"))
SAME_BITS = ["standard", "fading", "windowed", "timed", "robust", "rank", "row_1", "row_2"]
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def flat(record):
    numbers = {name: value for name, value in record.items() if isinstance(value, float | None)}
    return numbers | record["nested"] | dict(enumerate(record.get("bands", [])))


def test_the_current_version_has_samples():
    assert f"version-{VERSION}" in {path.parent.name for path in SAMPLES}


@each_sample
@pytest.mark.parametrize("suffix", [".json", "-frozen.json"])
def test_it_serves_as_it_did(path, suffix):
    expected = json.loads(path.read_text())
    frozen = ss.Snapshot.load(path.with_name(path.stem + suffix)).freeze()
    for probe, served in zip(expected["probes"], expected["served"], strict=True):
        output = frozen.transform_one(probe)
        assert flat(output) == pytest.approx(flat(served), rel=1e-12, abs=1e-12)
        assert [output[name] for name in SAME_BITS] == [served[name] for name in SAME_BITS]


@each_sample
def test_it_keeps_its_id_and_learns_on(path):
    expected = json.loads(path.read_text())
    snapshot = ss.Snapshot.load(path.with_suffix(".json"))
    assert (snapshot.id, snapshot.metadata) == (expected["id"], {"source": "a sample"})
    assert snapshot.profile().records == expected["records"]
    scaler = snapshot.restore()
    for probe in expected["probes"]:
        scaler.learn_one(probe, t=expected["records"])
    for probe, later in zip(expected["probes"], expected["learned_on"], strict=True):
        assert flat(scaler.freeze().transform_one(probe)) == pytest.approx(flat(later), abs=1e-3)


def unpack(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


def documented_output(mapping, x):
    """A reader written from docs/snapshots.md alone."""
    if mapping["kind"] == "affine":
        y = (x * mapping["shrink"] - mapping["center"]) / mapping["divisor"]
        y = y * mapping["width"] + mapping["offset"]
        return np.clip(y, mapping.get("floor", -np.inf), mapping.get("ceiling", np.inf))
    if mapping["kind"] == "power":
        pivot, exponent = mapping["pivot"], mapping["exponent"]
        transform = stats.boxcox if mapping["box_cox"] else stats.yeojohnson
        at_x, at_pivot = transform(np.array([x, pivot]), 2 - exponent if pivot < 0 else exponent)
        curve = (at_x - at_pivot) / (abs(pivot) + (not mapping["box_cox"])) ** exponent
        clip = mapping.get("clip", np.inf)
        return np.clip((curve - mapping["mean"]) / mapping["deviation"], -clip, clip)
    values, weights = (unpack(mapping["centroids"][key]) for key in ("values", "weights"))
    bits = np.frombuffer(base64.b64decode(mapping["centroids"]["points"]), np.uint8)
    points = np.unpackbits(bits)[: len(values)]
    middle = weights.cumsum() - weights / 2
    step = 0 * weights if points.all() else points * (weights > 1) * weights / 2
    x = np.clip(x, values[0], values[-1])
    cell = values.searchsorted(x, "right") - 1
    rank = middle[cell]
    if x > values[cell]:
        ends = [middle[cell] + step[cell], middle[cell + 1] - step[cell + 1]]
        rank = np.interp(x, values[cell : cell + 2], ends)
    return stats.norm.ppf(rank / weights.sum()) if mapping["normal"] else rank / weights.sum()


def hashed(part):
    def number(text):
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    return json.loads(json.dumps(part), parse_float=number, parse_int=number)


def test_the_documented_format_is_enough_to_serve_and_to_check_the_id():
    path = HERE / f"version-{VERSION}" / "columns.json"
    document, frozen = json.loads(path.read_text()), ss.Snapshot.load(path).freeze()
    for feature in document["banks"][0]["features"]:
        name = feature["name"]
        for x in [1e-5, 0.5, 0.77, 2.0, 40.0] + ([] if name == "box-cox" else [0.0, -1.3]):
            expected = documented_output(feature["mapping"], x)
            assert frozen.transform_one({name: x})[name] == pytest.approx(expected, rel=1e-9)
    parts = [[document[key] for key in ("restorable", "scaler", "profile")], *document["banks"]]
    packed = b"".join(msgspec.msgpack.encode(hashed(part), order="sorted") for part in parts)
    assert hashlib.sha256(packed).hexdigest()[:16] == document["id"]
