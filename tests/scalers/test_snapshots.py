import json
import os
import pickle
import random

import numpy as np
import pytest

import stream_scale as ss
from tests.support.scalers import KINDS, SHAPES, each, learned, reloaded, scaled


def sample(kind="standard", values=(1, 2, 7)):
    return learned(KINDS[kind](), values)


def test_the_id_covers_parameters_and_state_but_not_metadata():
    snapshot = sample().snapshot()
    others = [
        sample(values=(1, 2, 8)),
        sample("robust"),
        learned(ss.StandardScaler(clip=9), [1, 2, 7]),
    ]
    assert len({snapshot.id, *(scaler.snapshot().id for scaler in others)}) == 4
    noted = ss.Snapshot.from_bytes(snapshot.with_metadata(source="é", offsets=[1]).to_bytes())
    assert (noted.id, noted.metadata) == (snapshot.id, {"source": "é", "offsets": [1]})
    assert snapshot.metadata == {}
    assert pickle.loads(pickle.dumps(noted)) == noted


def test_a_snapshot_does_not_follow_its_scaler():
    scaler = sample("quantile")
    snapshot = scaler.snapshot()
    before = snapshot.to_bytes()
    learned(scaler, [100])
    learned(snapshot.restore(), [100])
    assert snapshot.to_bytes() == before
    with pytest.raises(AttributeError):
        snapshot.id = "another"


@each("kind", KINDS)
def test_it_survives_another_json_writer(kind):
    snapshot = sample(kind, [1e-7, 0.1, 3, 1e22]).snapshot()
    text = json.dumps(json.loads(snapshot.to_bytes()), indent=2, sort_keys=True)
    assert ss.Snapshot.from_bytes(text.replace("\n", "\r\n").encode("utf-8-sig")).id == snapshot.id


@each("kind", KINDS)
def test_a_frozen_snapshot_is_small_and_only_serves(kind):
    scaler = KINDS[kind]()
    scaler.learn_many(np.random.default_rng(0).lognormal(size=100_000), columns=["x"])
    snapshot = reloaded(scaler.freeze())
    assert len(snapshot.to_bytes()) <= 16_000
    assert scaled(snapshot.freeze(), [2]) == scaled(scaler, [2])
    with pytest.raises(ss.SnapshotError, match="mappings only"):
        snapshot.restore()


@each("kind", ["robust", "quantile", "yeo-johnson"])
@each("options", [{}, {"window_size": 40_000}])
def test_a_long_stream_restores_to_the_same_bits_across_flushes(kind, options):
    values = np.random.default_rng(0).lognormal(size=50_000)
    undisturbed, scaler = KINDS[kind](**options), KINDS[kind](**options)
    answer, outputs = undisturbed.learn_rows(values, transform=True), []
    for piece in np.split(values, [257, 2501, 4095, 4096, 4097, 9000, 45_001]):
        outputs.append(scaler.learn_rows(piece, transform=True))
        scaler = reloaded(scaler).restore()
    assert np.concatenate(outputs).tobytes() == answer.tobytes()


def test_names_keep_their_type():
    scaler = ss.MaxAbsScaler()
    scaler.learn_one({1: 2, "1": 4, 'é\n"': 8, np.str_("n"): 1, np.int64(5): 1})
    record = {1: 1, "1": 1, 'é\n"': 1, "n": 1, 5: 1}
    assert list(reloaded(scaler).freeze().transform_one(record).values()) == [
        0.5,
        0.25,
        0.125,
        1,
        1,
    ]


def test_a_name_that_json_cannot_hold_is_refused_but_pickles():
    scaler = learned(ss.MaxAbsScaler(), [2], ("a", 1))
    with pytest.raises(ss.SnapshotError, match=r"\('a', 1\)"):
        scaler.snapshot()
    assert scaled(pickle.loads(pickle.dumps(scaler)), [1], ("a", 1)) == [0.5]


class TestDamage:
    @each("data", [b"", b"null", b"[]", b"{}", b"\xff", pickle.dumps({}), b"[" * 100_000])
    def test_other_files_are_refused_by_name(self, data, tmp_path):
        (tmp_path / "scaler.json").write_bytes(data)
        with pytest.raises(ss.SnapshotError, match=r"scaler\.json.*snapshot"):
            ss.Snapshot.load(tmp_path / "scaler.json")

    def test_a_newer_version_is_refused_with_the_way_out(self):
        document = json.loads(sample().snapshot().to_bytes()) | {"version": 99, "novelty": 1}
        with pytest.raises(ss.SnapshotError, match=r"version 99.*upgrade"):
            ss.Snapshot.from_bytes(json.dumps(document).encode())

    @each("shape", SHAPES)
    @each("kind", ["standard", "quantile", "yeo-johnson"])
    @pytest.mark.thorough
    def test_no_cut_or_changed_byte_alters_the_content_unnoticed(self, kind, shape):
        scaler, rng = SHAPES[shape](KINDS[kind]), random.Random(0)
        for value in range(1, 6):
            scaler.learn_one({"x": value, "key": "a"}, t=value)
        data = scaler.snapshot().to_bytes()
        for place in range(len(data) - 1):
            with pytest.raises(ss.SnapshotError):
                ss.Snapshot.from_bytes(data[:place])
            changed = bytearray(data)
            changed[place] ^= 1 << rng.randrange(8)
            try:
                snapshot = ss.Snapshot.from_bytes(changed)
            except ss.SnapshotError:
                continue
            assert json.loads(snapshot.to_bytes()) == json.loads(data)

    def test_a_failed_save_leaves_the_old_file(self, tmp_path, monkeypatch):
        def disk_full(*_):
            raise OSError("no space left")

        path = tmp_path / "scaler.json"
        sample().snapshot().save(path)
        monkeypatch.setattr(os, "fsync", disk_full)
        with pytest.raises(OSError, match="no space"):
            sample("robust").snapshot().save(path)
        assert ss.Snapshot.load(path) == sample().snapshot()
        assert list(tmp_path.iterdir()) == [path]


class TestProfile:
    values = np.where(np.arange(500) % 10, np.random.default_rng(0).normal(size=500), np.nan)

    def test_it_holds_every_sketch_of_what_it_learned_and_merged(self):
        profile, other = learned(ss.Profile(), self.values[:100]), ss.Profile()
        other.learn_many(self.values[100:], columns=["x"])
        profile.merge(other)
        feature = reloaded(profile).profile()["x"]
        assert (feature.count, feature.missing) == (450, 50)
        assert feature.moments.variance == pytest.approx(np.nanvar(self.values))
        assert feature.extremes.max == np.nanmax(self.values)
        assert feature.digest.quantile(0.9) == np.nanquantile(self.values, 0.9)

    def test_it_travels_with_a_scalers_snapshot(self):
        scaler = learned(ss.GroupScaler(ss.MaxAbsScaler(), by="key"), self.values)
        scaler.learn_one({"key": 1})
        profile = ss.Profile.like(scaler)
        profile.learn_one({"key": 1, "x": 3})
        snapshot = ss.Snapshot.from_bytes(scaler.snapshot(profile=profile).to_bytes())
        assert snapshot.profile().features == ["x"]
        assert scaled(snapshot.freeze(), [1]) == scaled(scaler, [1])

    def test_digests_serve_as_a_profile_and_moments_do_not(self):
        feature = sample("quantile", self.values).snapshot().profile()["x"]
        assert (feature.missing, feature.moments.mean) == (
            50,
            pytest.approx(np.nanmean(self.values)),
        )
        with pytest.raises(ss.SnapshotError, match="profile="):
            sample().snapshot().profile()
