"""What format 1 stored goes on serving what it served, though names and keys are now read anew."""

import json
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer, restore_parts
from tests.support.paths import WAYS, serve
from tests.support.scalers import each, reloaded

FOLDER = Path(__file__).parent / "version-1"
# keys.json learned x = 2, 4, 8... under these, and then 1024 under no key.
OLD_KEYS = ["7.0", "1.1", "1.10", "True", "", b"ab", datetime(2026, 3, 1, 12, 30), np.float32(0.1)]
SERVERS = {
    "frozen": lambda snapshot: snapshot.freeze(),
    "saved again": lambda snapshot: reloaded(snapshot.freeze()).freeze(),
    "restored": lambda snapshot: reloaded(snapshot.restore()).freeze(),
    "pickled": lambda snapshot: pickle.loads(pickle.dumps(snapshot.freeze())),
}


def load(name):
    return ss.Snapshot.load(FOLDER / f"{name}.json")


def divisor(scaler, key):
    return 1 / scaler.transform_one({"k": key, "x": 1})["x"]


def test_it_keeps_its_bytes():
    assert load("keys").to_bytes() == (FOLDER / "keys.json").read_bytes()


@each("server", SERVERS)
class TestServing:
    @each("way", WAYS)
    def test_an_object_in_which_it_learned_nothing_passes(self, server, way):
        frozen = SERVERS[server](load("objects"))
        record = {"x": 1, "cpu": {"load": 1}, "meta": {"id": 7}}
        assert serve(frozen, [record], way) == [record | {"x": 0.25, "cpu": {"load": 0.5}}]

    @each("way", WAYS)
    def test_a_look_alike_beside_a_null_or_of_a_glob_passes(self, server, way):
        frozen = SERVERS[server](load("names"))
        assert serve(frozen, [{"T": None, "t": 9, "S_id": 5}], way) == [{"t": 9, "S_id": 5}]
        assert serve(frozen, [{"S_A": 1}], way) == [{"S_A": 0.5}]

    def test_each_group_serves_its_old_spelling_and_the_others(self, server):
        frozen = SERVERS[server](load("keys"))
        assert [divisor(frozen, key) for key in OLD_KEYS] == [2, 4, 8, 16, 32, 64, 128, 256]
        others = [7, 1.1, True, "2026-03-01T12:30:00Z", 0.1, None]
        assert [divisor(frozen, key) for key in others] == [2, 4, 16, 128, 256, 1024]
        assert frozen.features == ["K", "x"]


def test_counts_must_prove_that_no_record_was_bare():
    assert load("objects").freeze().expects_features
    assert not load("names").freeze().expects_features


@pytest.mark.parametrize("name", ["version-1", "version-2"])
def test_a_checkpoint_opens_whole_and_rewrites_its_own_parts(name):
    stored = json.loads((FOLDER.parent / name / "keys-checkpoint.json").read_text())
    parts = {part: text.encode() for part, text in stored.items()}
    scaler = restore_parts(parts)
    assert (len(scaler.groups), scaler.records) == (len(parts) - 1, 10)
    checkpointer = Checkpointer(scaler, saved=True)
    scaler.learn_one({"k": 7, "x": 50})
    changes = checkpointer.changes()
    assert len(changes) == 2
    assert changes.keys() <= parts.keys()
    assert [divisor(restore_parts(parts | changes), key) for key in ("7.0", "plain")] == [50, 512]
