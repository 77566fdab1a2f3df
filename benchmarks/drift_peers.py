"""Runs NannyML or Evidently on a trial's windows, in whichever environment has that peer.

    python benchmarks/drift_peers.py nannyml|evidently FOLDER

The folder has `reference.parquet`, `windows.parquet` and `fields.json`. It prints the numbers of
the windows with any alarm. Each peer runs with its default settings.
"""

import json
import os
import sys
import warnings
from pathlib import Path

import pandas as pd


def evidently(reference: pd.DataFrame, windows: pd.DataFrame, numbers: list, labels: list) -> set:
    """Its default test of each column, without the slower report around it."""
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType

    def drifted(window: pd.DataFrame, name: str) -> bool:
        kind = ColumnType.Categorical if name in labels else ColumnType.Numerical
        sides = reference[name].dropna(), window[name].dropna(), kind, None
        return sides[1].empty or get_stattest(*sides)(*sides).drifted  # It raises on no values.

    names = [*numbers, *labels]
    return {n for n, window in windows.groupby("window") if any(drifted(window, c) for c in names)}


def nannyml(reference: pd.DataFrame, windows: pd.DataFrame, numbers: list, labels: list) -> set:
    """Every calculator that needs no model. Each window is given a day of its own."""
    import nannyml as nml

    reference = reference.assign(time=reference["time"].dt.tz_localize(None))
    windows = windows.assign(
        time=pd.Timestamp("2030-01-01") + pd.to_timedelta(windows["window"], "D")
    )
    daily = {"timestamp_column_name": "time", "chunk_period": "D"}
    calculators = [
        nml.UnivariateDriftCalculator(column_names=[*numbers, *labels], **daily),
        nml.MissingValuesCalculator(column_names=[*numbers, *labels], **daily),
        nml.NumericalRangeCalculator(column_names=numbers, **daily),
        nml.SummaryStatsRowCountCalculator(**daily),
    ]
    if labels:
        calculators.append(nml.UnseenValuesCalculator(column_names=labels, **daily))
    if len(numbers) > 1:
        calculators.append(nml.DataReconstructionDriftCalculator(column_names=numbers, **daily))
    found = set()
    for calculator in calculators:
        result = calculator.fit(reference).calculate(windows).filter(period="analysis").to_df()
        alerts = result.loc[:, [column[-1] == "alert" for column in result.columns]]
        found |= set(alerts.index[alerts.fillna(False).astype(bool).any(axis=1)])
    return found


def main() -> None:
    os.environ |= {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}  # Their telemetry.
    warnings.simplefilter("ignore")
    peer, folder = {"evidently": evidently, "nannyml": nannyml}[sys.argv[1]], Path(sys.argv[2])
    frames = (pd.read_parquet(folder / f"{name}.parquet") for name in ("reference", "windows"))
    alarms = peer(*frames, *json.loads((folder / "fields.json").read_text()))
    print(json.dumps(sorted(map(int, alarms))))


if __name__ == "__main__":
    main()
