"""Standardises a file's features in one script: `peers.py LIBRARY SOURCE SINK`."""

import sys


def with_pandas(source: str, sink: str) -> None:
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    is_csv = source.endswith(".csv")
    frame = pd.read_csv(source, engine="pyarrow") if is_csv else pd.read_parquet(source)
    features = [name for name in frame if name.startswith("f")]
    frame[features] = StandardScaler().fit_transform(frame[features])
    (frame.to_csv if is_csv else frame.to_parquet)(sink, index=False)


def with_polars(source: str, sink: str) -> None:
    import polars as pl

    read, written = (path.rpartition(".")[2].replace("jsonl", "ndjson") for path in (source, sink))
    frame = getattr(pl, f"scan_{read}")(source)
    names = [name for name in frame.collect_schema() if name.startswith("f")]
    features = pl.col(names)
    statistics = frame.select(features.mean(), features.std(ddof=0).name.suffix("_std"))
    fitted = statistics.collect(engine="streaming").row(0, named=True)
    scaled = ((pl.col(name) - fitted[name]) / fitted[f"{name}_std"] for name in names)
    getattr(frame.with_columns(scaled), f"sink_{written}")(sink)


def with_stream_scale(source: str, sink: str) -> None:
    import stream_scale as ss

    ss.transform(
        source, sink, ss.fit(source, ss.ColumnScaler({"f*": ss.StandardScaler()})).freeze()
    )


if __name__ == "__main__":
    library, source, sink = sys.argv[1:]
    globals()[f"with_{library}"](source, sink)
