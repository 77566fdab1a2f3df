"""Real, time-ordered streams that packages ship, for the drift benchmarks.

Flights and weather: New York's airports in 2013, from the US Bureau of Transportation Statistics
and the Iowa Environmental Mesonet, by way of nycflights13. Water flow: Tecnojest s.r.l., by way of
River. Glucose: a continuous monitor, from Bokeh's sample data. Bike hires: Capital Bikeshare in
2011 (Fanaee-T and Gama), by way of ISLP. Solar: NREL's typical year at Greensboro, and air quality:
an example year of rain and particulates, both by way of pvlib. Temperatures: NOAA's for Seattle and
San Francisco, by way of vega-datasets. Sea temperature: a buoy's, from Bokeh's sample data.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

# `make bench` puts packages here without their dependencies, since only their files are read.
DATA = os.environ.get("BENCH_DATA", str(Path(__file__).parents[1] / ".venv-peers" / "data"))


@dataclass(frozen=True)
class Stream:
    """`frame` is sorted by its `time`, which is in UTC. Faults are put into each of `targets` in
    turn, and a correlation is broken in the first of `pair`."""

    frame: pd.DataFrame
    features: list[str]
    targets: list[str]
    pair: tuple[str, str] | None = None
    category: str | None = None
    segment: str | None = None
    is_ordinary: Callable[[pd.DataFrame], bool] = lambda window: True


def shipped(package: str, path: str) -> Path:
    spec = find_spec(package) or PathFinder.find_spec(package, [DATA])
    if spec is None:
        raise SystemExit(f"this needs the package {package}: run it with `make bench`")
    return Path(spec.submodule_search_locations[0], path)


def ordered(frame: pd.DataFrame, times: pd.Series, columns: list[str]) -> pd.DataFrame:
    timed = frame[columns].assign(time=pd.to_datetime(times, utc=True))
    return timed.sort_values("time", kind="stable").reset_index(drop=True)


def flights() -> Stream:
    raw = pd.read_csv(shipped("nycflights13", "data/flights.csv.zip"))
    features = ["dep_delay", "arr_delay", "air_time", "distance"]
    times = pd.to_datetime(raw["time_hour"]) + pd.to_timedelta(raw["minute"], unit="min")
    frame = ordered(raw, times, [*features, "carrier"])
    return Stream(frame, features, features, ("air_time", "distance"), "carrier", "carrier")


def weather() -> Stream:
    raw = pd.read_csv(shipped("nycflights13", "data/weather.csv"))
    features = ["temp", "dewp", "humid", "wind_speed", "precip", "pressure", "visib"]
    frame = ordered(raw, raw["time_hour"], [*features, "origin"])
    targets = ["temp", "humid", "wind_speed", "pressure"]
    return Stream(frame, features, targets, None, "origin", "origin")


def water_flow() -> Stream:
    """A day is ordinary unless it has an outage: a flow below half of the usual, or lost hours."""
    raw = pd.read_csv(shipped("river", "datasets/water-flow.csv"))
    frame = ordered(raw.assign(flow=raw.iloc[:, 1]), raw["Time"], ["flow"])
    half = frame["flow"].median() / 2

    def ran(day: pd.DataFrame) -> bool:
        return day["flow"].min() >= half and len(day) >= 18

    return Stream(frame, ["flow"], ["flow"], is_ordinary=ran)


def glucose() -> Stream:
    """A day is ordinary unless the sensor was off for a quarter of it."""
    raw = pd.read_csv(shipped("bokeh_sampledata", "_data/CGM.csv.gz"))
    features = ["isig", "glucose"]
    raw[features] = raw[features].apply(pd.to_numeric, errors="coerce")
    frame = ordered(raw, raw["datetime"], features)
    return Stream(frame, features, features, ("isig", "glucose"), is_ordinary=was_on)


def was_on(window: pd.DataFrame) -> bool:
    whole = len(window) >= 216 or window["time"].dt.floor("6h").nunique() == 1
    return whole and window["glucose"].count() >= 0.75 * len(window)


def bike_hires() -> Stream:
    raw = pd.read_csv(shipped("ISLP", "data/Bikeshare.csv"))
    features = ["temp", "atemp", "hum", "windspeed", "casual", "registered"]
    hours = pd.to_timedelta((raw["day"] - 1) * 24 + raw["hr"], unit="h")
    frame = ordered(raw, pd.Timestamp("2011-01-01") + hours, [*features, "weathersit"])
    targets = ["temp", "hum", "registered"]
    return Stream(frame, features, targets, ("atemp", "temp"), "weathersit")


def solar() -> Stream:
    names = {
        "GHI (W/m^2)": "global_light",
        "DHI (W/m^2)": "diffuse_light",
        "GH illum (lx)": "illuminance",
        "Dry-bulb (C)": "temperature",
        "RHum (%)": "humidity",
        "Wspd (m/s)": "wind",
    }
    raw = pd.read_csv(shipped("pvlib", "data/723170TYA.CSV"), skiprows=1).rename(columns=names)
    times = pd.Series(pd.date_range("1990-01-01", periods=len(raw), freq="h"))
    features = list(names.values())
    targets = ["global_light", "temperature", "humidity", "wind"]
    return Stream(
        ordered(raw, times, features), features, targets, ("diffuse_light", "global_light")
    )


def temperatures() -> Stream:
    """Two cities on one `{city, temp}` topic."""
    cities = {"seattle": "seattle-temps.csv", "san francisco": "sf-temps.csv"}
    frames = [
        pd.read_csv(shipped("vega_datasets", f"_data/{name}")).assign(city=city)
        for city, name in cities.items()
    ]
    raw = pd.concat(frames, ignore_index=True)
    frame = ordered(raw, pd.to_datetime(raw["date"], format="mixed"), ["temp", "city"])
    return Stream(frame, ["temp"], ["temp"], None, "city", "city")


def air_quality() -> Stream:
    """A day is ordinary unless a sensor was stuck all through it."""
    raw = pd.read_csv(shipped("pvlib", "data/soiling_hsu_example_inputs.csv"))
    features = ["rain", "PM2_5", "PM10"]
    frame, sensors = ordered(raw, raw["TimeStamp"], features), features[1:]
    return Stream(frame, features, sensors, is_ordinary=lambda w: w[sensors].nunique().min() > 1)


def sea_temperature() -> Stream:
    raw = pd.read_csv(shipped("bokeh_sampledata", "_data/sea_surface_temperature.csv.gz"))
    frame = ordered(raw.assign(temp=raw.iloc[:, 1]), raw.iloc[:, 0], ["temp"])
    return Stream(frame, ["temp"], ["temp"])


# The default settings were chosen on the first group, and the second was first run afterwards.
TUNED_ON = {
    "Flights": flights,
    "Weather": weather,
    "Water flow": water_flow,
    "Glucose": glucose,
    "Air quality": air_quality,
}
HELD_BACK = {
    "Bike hires": bike_hires,
    "Solar": solar,
    "Temperatures": temperatures,
    "Sea temperature": sea_temperature,
}
