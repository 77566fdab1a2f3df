"""Makes drift-report.png: the report on four days of simulated sensors, as Chromium shows it."""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import stream_scale as ss

QUIET = "--no-first-run --disable-background-networking --disable-component-update --disable-sync"
FEATURES = ["temperature", "load_ms", "rating"]


def sensors(rng: np.random.Generator, first_day: int, days: int) -> pd.DataFrame:
    hours = np.arange(24 * first_day, 24 * (first_day + days))
    counts = rng.poisson(300 + 150 * np.sin(hours * np.pi / 12))
    hour = np.sort(np.repeat(hours, counts) + rng.random(counts.sum()))
    columns = {
        "time": datetime(2026, 3, 1, tzinfo=UTC).timestamp() + 3600 * hour,
        "temperature": rng.normal(21 + 3 * np.sin(hour * np.pi / 12), 1),
        "load_ms": rng.lognormal(np.repeat(rng.normal(4, 0.05, len(hours)), counts), 0.7),
        "rating": rng.binomial(10, 0.7, len(hour)).astype(float),
    }
    return pd.DataFrame(columns).assign(day=hour / 24 - first_day)


def history() -> ss.DriftHistory:
    rng, reference = np.random.default_rng(1), ss.Profile(FEATURES)
    past, live = sensors(rng, 0, 28), sensors(rng, 28, 4)
    reference.learn_many(past, past["time"])
    live.loc[live["day"].between(1.5, 1.75), "temperature"] = 19.5
    live["load_ms"] *= np.exp(0.7 * (live["day"] / 4) ** 4)
    live = live[~live["day"].between(2.25, 2.5) | (rng.random(len(live)) < 0.1)]
    monitor = ss.DriftMonitor(reference.snapshot(), timedelta(hours=1))
    found = ss.DriftHistory(monitor)
    found.add(*monitor.update_many(live, live["time"]), *monitor.flush())
    return found


def main() -> None:
    browser = shutil.which("chromium") or sys.exit("this needs chromium on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "report.png")
        history().save_html(page, "sensors")
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--hide-scrollbars",
            *QUIET.split(),
        ]
        flags += [f"--user-data-dir={folder}/browser", "--window-size=1200,1330"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        subprocess.run([browser, *flags, f"--screenshot={shot}", page.as_uri()], check=True)
        picture = Image.open(shot).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        picture.save(Path(__file__).with_name("drift-report.png"), optimize=True)


if __name__ == "__main__":
    main()
