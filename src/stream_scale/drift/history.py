"""A run's verdict, with its page."""

import os

from stream_scale.atomic import replacing
from stream_scale.drift.verdicts import Verdicts


class DriftHistory(Verdicts):
    """Gathers a monitor's reports into one verdict and one HTML page.

    Among many windows a few alarms are chance, so `drifted` holds the run as a whole to the
    monitor's false-alarm rate. Those that are `broken` always count.
    """

    def to_html(self, source: str = "") -> str:
        """One page that needs no network and runs no script. `source` names the data in it."""
        from stream_scale.drift.page import render  # Matplotlib is slow to import.

        return render(self, source)

    def save_html(self, path: str | os.PathLike[str], source: str = "") -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.to_html(source), encoding="utf-8", errors="replace")
