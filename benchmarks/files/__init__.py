"""Files: fit, then transform, from the command line.

Each side runs as the programs a user would start, so start-up counts. We run two commands, which
read the file twice and also keep every feature's digest. A peer runs one script: Polars scans the
file for its statistics and then scans it into the sink, and pandas holds it in memory. Three rows
also run our two steps as one script, which starts once as the peer's does.
"""

import filecmp
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import Row, race

LARGE = 3_000_000
MEMORY_GOAL = 500
PEERS = Path(__file__).with_name("peers.py")
KINDS = {".csv": "CSV", ".parquet": "Parquet", ".jsonl": "JSON Lines"}
READERS = {".csv": pl.scan_csv, ".parquet": pl.scan_parquet, ".jsonl": pl.scan_ndjson}
WRITERS = {".csv": "write_csv", ".parquet": "write_parquet", ".jsonl": "write_ndjson"}
WORDS = 'load north rain, "late" pump valve shift order paid open'.split()  # noqa: SIM905
PEER_NAMES = {"pandas": "pandas with scikit-learn", "polars": "Polars"}

# A child's peak memory starts at its parent's, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


class Shape(NamedTuple):
    """Rows of an id, a word, `sentences` and `features`. The floats are rounded to `digits`."""

    name: str
    features: int
    digits: int | None = None
    sentences: int = 0


USUAL = Shape("16 floats", 16)
NARROW = Shape("3 short floats", 3, digits=2)
WIDE = Shape("500 short floats", 500, digits=3)
WORDY = Shape("5 sentences and 3 short floats", 3, digits=2, sentences=5)


class Side:
    """Scales a file when called, and keeps its best time and its peak memory in MB."""

    def __init__(self, name: str, source: Path, into: str = "") -> None:
        self.sink = source.with_name(name + (into or source.suffix))
        self.seconds, self.peak = math.inf, 0.0
        if name == "ours":
            program, snapshot = ["-m", "stream_scale"], source.with_name("scaler.json")
            self.commands = [
                [*program, "fit", source, "--scale", "f*=standard", "-o", snapshot],
                [*program, "transform", source, self.sink, "--snapshot", snapshot],
            ]
        else:
            self.commands = [["-P", PEERS, name, source, self.sink]]

    def __call__(self) -> None:
        # No side pays for deleting an old output, or for writing another side's to the disk.
        self.sink.unlink(missing_ok=True)
        getattr(os, "sync", lambda: None)()
        start = time.perf_counter()
        for command in self.commands:
            line = [sys.executable, "-S", "-c", MEASURE, sys.executable, *command]
            done = subprocess.run(line, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr)
            self.peak = max(self.peak, float(done.stdout))
        self.seconds = min(self.seconds, time.perf_counter() - start)


def make(path: Path, shape: Shape, count: int) -> Path:
    random = np.random.default_rng(0)
    sentences = pl.Series([" ".join(random.choice(WORDS, 8)) for _ in range(20_000)])
    columns = {
        "id": np.arange(count),
        "city": pl.Series(["Oslo", "Paris", "Rome"]).gather(random.integers(3, size=count)),
    }
    for i in range(shape.sentences):
        columns[f"text{i}"] = sentences.gather(random.integers(len(sentences), size=count))
    for i in range(shape.features):
        values = random.normal(i, 10.0 ** (i % 4), count)
        columns[f"f{i}"] = values if shape.digits is None else values.round(shape.digits)
    getattr(pl.DataFrame(columns), WRITERS[path.suffix])(path)
    return path


def check(ours: Path, theirs: Path) -> None:
    a, b = (READERS[path.suffix](path).collect() for path in (ours, theirs))
    features = [name for name in b.columns if name.startswith("f")]
    assert sorted(a.columns) == sorted(b.columns)  # Polars reorders the keys of wide JSON.
    assert a.select(b.columns).drop(features).equals(b.drop(features))
    for name in features:
        np.testing.assert_allclose(a[name], b[name], rtol=0, atol=1e-9)


def compare(
    source: Path,
    shape: Shape,
    count: int,
    goals: dict[str, float | None],
    in_depth: bool = False,
    into: str = "",
) -> Iterator[Row]:
    source.parent.mkdir()
    size = make(source, shape, count).stat().st_size / 1e6
    kinds = " to ".join(KINDS[suffix] for suffix in (source.suffix, into) if suffix)
    work = f"Fit and transform {kinds}, {count:,} rows of {shape.name}, {size:,.4g} MB"
    ours, *peers = (Side(name, source, into) for name in ("ours", *goals))
    script = Side("stream_scale", source)
    race(ours, *peers, *[script] * in_depth, rounds=3, patience=8)
    for (name, goal), peer in zip(goals.items(), peers, strict=True):
        check(ours.sink, peer.sink)
        yield Row(work, "s", ours.seconds, PEER_NAMES[name], peer.seconds, goal=goal)
    if in_depth:
        name = PEER_NAMES[next(iter(goals))]
        assert filecmp.cmp(script.sink, ours.sink, shallow=False)
        yield Row("The same: ours as one script", "s", script.seconds, name, peers[0].seconds)
        yield Row("The same: peak memory", "MB", ours.peak, name, peers[0].peak, bound=MEMORY_GOAL)
        quarter = Side("ours", make(source, shape, count // 4))
        quarter()
        growth = ours.peak / quarter.peak
        yield Row("The same: against a quarter of the rows", "times the memory", growth, bound=1.25)
    shutil.rmtree(source.parent)


def rows(quick: bool) -> Iterator[Row]:
    large = LARGE // 10 if quick else LARGE
    with tempfile.TemporaryDirectory(prefix="stream-scale-bench-") as scratch:
        csv, parquet, jsonl = (Path(scratch, "files", f"source{suffix}") for suffix in KINDS)
        yield from compare(csv, USUAL, large, {"polars": None, "pandas": 3}, in_depth=True)
        yield from compare(parquet, USUAL, large, {"polars": None, "pandas": None}, in_depth=True)
        yield from compare(jsonl, USUAL, large, {"polars": None}, in_depth=True)
        for source in (csv, parquet, jsonl):
            for shape, count in ((NARROW, large), (WIDE, large // 30), (WORDY, large)):
                yield from compare(source, shape, count, {"polars": None})
        yield from compare(jsonl, USUAL, large // 3, {"polars": None}, into=".parquet")
        yield from compare(parquet, USUAL, large // 3, {"polars": None}, into=".jsonl")
        yield from compare(csv, USUAL, 1_000, {"pandas": None})
        yield from compare(csv, USUAL, 100_000, {"pandas": None})
        yield from compare(parquet, USUAL, 100_000, {"pandas": None})
