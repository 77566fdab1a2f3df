"""One long column for one digest: other threads sort the runs that it will take next."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cython
import numpy as np

from stream_scale.scalers.core.threads import run_all

if not cython.compiled:
    from stream_scale.scalers.core.columns import Columns
    from stream_scale.sketches.memory import doubles
    from stream_scale.sketches.tdigest import LONG_RUN, TDigest

RUNS_AT_A_TIME = 4


def feed_presorted(source: Columns, digest: Any) -> None:
    """The digest sorts each run anyway, so its bits are those of one thread."""
    height = RUNS_AT_A_TIME * LONG_RUN
    blocks = np.empty((2, height))
    tasks: list[Callable[[], None]] = []
    for turn, start in enumerate(range(0, source.rows, height)):
        block = blocks[turn % 2, : source.rows - start]
        for row in range(0, len(block), LONG_RUN):
            tasks.append(partial(sort_run, source, start + row, block[row : row + LONG_RUN]))
        run_all(tasks)
        tasks = [partial(feed_block, digest, block)]
    run_all(tasks)


def sort_run(source: Columns, row: cython.Py_ssize_t, run: Any) -> None:
    source.read(0, row, len(run), doubles(run))
    run.sort()


def feed_block(digest: TDigest, block: Any) -> None:
    digest.add_many(doubles(block), len(block))
