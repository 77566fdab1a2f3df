"""Learns each partition on its executor, and merges the results as a tree."""

import pickle
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions, types

from stream_scale.errors import ConfigError, DataError
from stream_scale.scalers import Learner, Profile, Scaler
from stream_scale.scalers.base import require_unlearned
from stream_scale.scalers.selection import Selection, list_of
from stream_scale.snapshot import Snapshot
from stream_scale.spark.fields import Field, columns_of, inputs

BRANCHES = 32  # The driver merges at most this many states, however many partitions there are.
STATES = "partition long, state binary"


def fit(df: DataFrame, scaler: Scaler, *, profile: bool = True) -> Snapshot:
    """Learn a frame in one pass.

    `scaler` gives the parameters, and is left as it is. With `profile`, the snapshot is also a
    drift reference; without, a standard, min-max or max-abs fit is faster.
    """
    require_unlearned(scaler, "fit")
    if scaler.forgets:
        raise ConfigError(
            "partitions have no common order, so a scaler that forgets cannot be fitted on Spark; "
            "filter the frame to the period that you want, and leave out window_size and half_life"
        )
    if df.isStreaming:
        raise ConfigError("fit needs a frame that ends; read the history with spark.read")
    blanks: list[Learner] = [scaler, Profile.like(scaler)] if profile else [scaler]
    features, labels = inputs(df, scaler.selection)
    check_matches(df, scaler.selection, features)
    fields = features + labels
    learn = partial(learn_partition, pickle.dumps(blanks), [field.name for field in fields])
    columns = [field.column.alias(str(place)) for place, field in enumerate(fields)]
    partitions = df.select(columns).mapInArrow(learn, STATES)
    branches = partitions.groupBy(functions.col("partition") % BRANCHES)
    states = branches.applyInArrow(merge_branch, STATES).toArrow()
    if not len(states):
        raise DataError("the frame has no rows to learn from")
    learned, *reference = pickle.loads(merge_branch(states)["state"][0].as_py())
    snapshot: Snapshot = learned.snapshot(profile=reference[0] if profile else None)
    created = datetime.now(UTC).replace(microsecond=0).isoformat()
    return snapshot.with_metadata(source="Spark", records=learned.records, created=created)


def check_matches(df: DataFrame, selection: Selection, features: list[Field]) -> None:
    """Refuse a name or glob that finds nothing now, and not after a pass over all the data."""
    if any(isinstance(field.kind, types.MapType) for field in features):
        return  # Only the rows say which keys a map has.
    names = [field.name + "[0]" * isinstance(field.kind, types.ArrayType) for field in features]
    # A respelling stands for its feature, and is itself beside that feature.
    matched = {
        selection.pattern_for(each) for name in names for each in (name, *selection.respelt(name))
    }
    for pattern in selection.patterns:
        if pattern not in matched and list_of(pattern) not in {field.name for field in features}:
            raise ConfigError(f"no numeric column matches {pattern!r}; {columns_of(df)}")


def learn_partition(
    blanks: bytes, names: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    learners = pickle.loads(blanks)
    rows = 0
    for batch in batches:
        rows += len(batch)
        for learner in learners:
            learner.learn_many(batch.rename_columns(names))
    if rows:
        task = TaskContext.get()
        assert task is not None
        yield pa.record_batch(
            {"partition": [task.partitionId()], "state": [pickle.dumps(learners)]}
        )


def merge_branch(states: pa.Table) -> pa.Table:
    """Merge in the order of the partitions, so that the result does not depend on timing."""
    ordered = states.sort_by("partition")
    parts = (pickle.loads(state.as_py()) for state in ordered["state"])
    learners = next(parts)
    for others in parts:
        for learner, other in zip(learners, others, strict=True):
            learner.merge(other)
    return pa.table({"partition": ordered["partition"][:1], "state": [pickle.dumps(learners)]})
