"""Writes the samples of the current snapshot format. Never rewrite those of a released version."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np

import stream_scale as ss
from stream_scale.scalers.checkpoint import Checkpointer
from stream_scale.snapshot import VERSION


def columns():
    return ss.ColumnScaler(
        {
            "standard": ss.StandardScaler(clip=3),
            "fading": ss.StandardScaler(half_life=50),
            "windowed": ss.MinMaxScaler(window_size=20, feature_range=(-1, 1)),
            "timed": ss.MaxAbsScaler(window_size=timedelta(seconds=80)),
            "robust": ss.RobustScaler(window_size=64),
            "rank": ss.QuantileTransformer(),
            "normal": ss.QuantileTransformer(output_distribution="normal"),
            "box-cox": ss.PowerTransformer(method="box-cox"),
            "nested.yeo-johnson": ss.PowerTransformer(),
            "row_*": ss.Normalizer(),
            "bands": ss.MaxAbsScaler(),
            "winsorized": ss.StandardScaler(winsorize=(5, 95)),
            "log": ss.PowerTransformer(lmbda=0, clip=5),
        },
        keep_raw=True,
        fill={"rank": "median", "standard": "mean", "windowed": 0},
    )


def checkpoint():
    scaler = ss.GroupScaler(ss.MaxAbsScaler(), by="k", min_count=1)
    for power, key in enumerate([7, *"abcdefg", "plain", None], 1):
        scaler.learn_one({"k": key, "x": 2.0**power})
    return {name: part.decode() for name, part in Checkpointer(scaler).changes().items()}


def records(count, seed):
    rng = np.random.default_rng(seed)
    for index in range(count):
        value = float(rng.lognormal())
        few = round(value, 1) + 0.5
        record = dict.fromkeys(["standard", "fading", "windowed", "timed", "robust"], value)
        record |= {"site": "ab"[index % 2], "rank": 0.0 if index % 3 else value, "row_1": value}
        if index < 300:
            record |= {"normal": few, "box-cox": few, "nested": {"yeo-johnson": 1 - few}}
        yield record | {"row_2": 1.0, "winsorized": few, "log": few, "Rank": 1.0, "bands": [few, 2]}


def main():
    folder = Path(__file__).parent / f"version-{VERSION}"
    folder.mkdir()
    (folder / "keys-checkpoint.json").write_text(json.dumps(checkpoint()) + "\n")
    probes = list(records(6, seed=1))
    for name, scaler, count in [
        ("columns", columns(), 4200),
        ("groups", ss.GroupScaler(columns(), by="site", min_count=5), 40),
    ]:
        profile = ss.Profile(["normal"])
        for time, record in enumerate(records(count, seed=0)):
            scaler.learn_one(record, t=time)
            profile.learn_one(record)
        snapshot = scaler.snapshot(profile=profile).with_metadata(source="a sample")
        frozen = snapshot.freeze()
        for suffix, stored in (("", snapshot), ("-frozen", frozen.snapshot())):
            stored.save(folder / f"{name}{suffix}.json")
        served = [frozen.transform_one(probe) for probe in probes]
        for probe in probes:
            scaler.learn_one(probe, t=count)
        learned_on = [scaler.freeze().transform_one(probe) for probe in probes]
        expected = {"id": snapshot.id, "records": count, "probes": probes}
        expected |= {"served": served, "learned_on": learned_on}
        (folder / f"{name}.expected").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
