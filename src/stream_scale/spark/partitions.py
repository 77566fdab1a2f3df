"""Learns each partition on its executor, and merges the results as a tree."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions, types

from stream_scale.errors import ConfigError, DataError
from stream_scale.records.times import TimeReader
from stream_scale.scalers import Learner, Profile, Scaler
from stream_scale.scalers.base import require_unlearned
from stream_scale.scalers.profile import Names, Segments
from stream_scale.scalers.selection import Selection, list_of
from stream_scale.snapshot import Snapshot
from stream_scale.spark.fields import FrameField, all_leaves, apart, columns_of, inputs

BRANCHES = 32  # The driver merges at most this many states, however many partitions there are.
STATES = "partition long, state binary"


def fit(
    df: DataFrame,
    scaler: Scaler,
    *,
    profile: bool = True,
    time_field: str | None = None,
    watch: Names = (),
    segment: Segments = (),
) -> Snapshot:
    """Learn a frame in one pass.

    `scaler` gives the parameters, and is left as it is. With `profile`, the snapshot is also a
    drift reference; without, a standard, min-max or max-abs fit is faster. The reference's history
    is kept by `time_field` too, and follows the `watch` and `segment` fields as a `Profile` does.
    """
    require_unlearned(scaler, "fit")
    if scaler.forgets:
        raise ConfigError(
            "partitions have no common order, so a scaler that forgets cannot be fitted on Spark; "
            "filter the frame to the period that you want, and leave out window_size and half_life"
        )
    if df.isStreaming:
        raise ConfigError("fit needs a frame that ends; read the history with spark.read")
    if not profile and (time_field or watch or segment):
        raise ConfigError("time_field, watch and segment are for the profile: leave profile on")
    blank = Profile.like(scaler, watch=watch, segment=segment)
    selection = replace(scaler.selection, watched=blank.selection.watched, time_field=time_field)
    df = apart(df, selection)
    features, labels = inputs(df, selection)
    check_matches(df, selection, features)
    blank.note_fields(field.name for field in all_leaves(df.schema))
    blanks: list[Learner] = [scaler, blank] if profile else [scaler]
    fields = features + labels
    names = [field.name for field in fields]
    if time_field is not None:
        fields.append(time_of(df, selection))
    learn = partial(learn_partition, pickle.dumps(blanks), names, time_field)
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


def check_matches(df: DataFrame, selection: Selection, features: list[FrameField]) -> None:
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


def time_of(df: DataFrame, selection: Selection) -> FrameField:
    found = [field for field in all_leaves(df.schema) if selection.is_time(field.name)]
    if not found:
        raise ConfigError(f"the time field {selection.time_field!r} is no column; {columns_of(df)}")
    return min(found, key=lambda field: field.name != selection.time_field)


def learn_partition(
    blanks: bytes, names: list[str], time_field: str | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A batch has the columns of `names`, and then the times if there is a `time_field`."""
    learners = scaler, *profiles = pickle.loads(blanks)
    rows = 0
    for batch in batches:
        rows += len(batch)
        named = pa.record_batch(batch.columns[: len(names)], names)
        scaler.learn_many(named)
        for profile in profiles:
            piece = profile.read(named, None, None)
            if time_field is not None:
                piece = replace(piece, times=read_times(time_field, batch.columns[-1]))
            profile.learn_piece(piece)
    if rows:
        task = TaskContext.get()
        assert task is not None
        yield pa.record_batch(
            {"partition": [task.partitionId()], "state": [pickle.dumps(learners)]}
        )


def read_times(name: str, column: pa.Array) -> NDArray[np.float64]:
    """A row with a null time is learned without one."""
    times, faults = TimeReader(name, infers=False).read(column)
    for row, fault in faults.items():
        if column[row].is_valid:
            raise DataError(f"{fault}; make it a timestamp with to_timestamp")
    return times


def merge_branch(states: pa.Table) -> pa.Table:
    """Merge in the order of the partitions, so that the result does not depend on timing."""
    ordered = states.sort_by("partition")
    parts = (pickle.loads(state.as_py()) for state in ordered["state"])
    learners = next(parts)
    for others in parts:
        for learner, other in zip(learners, others, strict=True):
            learner.merge(other)
    return pa.table({"partition": ordered["partition"][:1], "state": [pickle.dumps(learners)]})
