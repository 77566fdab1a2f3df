"""Watch a topic for drift. When it lasts, fit a candidate snapshot and publish it, inactive.

python drift_monitor.py kafka://localhost:9092/raw scaler.json kafka://localhost:9092/scalers
"""

import argparse
from collections import deque

import stream_scale as ss


class Refitter:
    """Proposes one candidate for each spell of drift that lasts `windows` windows in a row."""

    def __init__(self, source: str, snapshot: ss.Snapshot, scalers: str, windows: int) -> None:
        self.source, self.snapshot, self.scalers = source, snapshot, scalers
        self.recent: deque[ss.DriftReport] = deque(maxlen=windows)
        self.handled: set[str] = set()
        self.reference = snapshot.profile()

    def on_report(self, report: ss.DriftReport) -> None:
        print(report, flush=True)
        self.recent.append(report)
        if len(self.recent) < self.recent.maxlen:
            return
        drifted = [set(each.drifted) for each in self.recent]
        self.handled &= set.union(*drifted)
        if lasting := set.intersection(*drifted) - self.handled:
            self.handled |= lasting
            self.propose(sorted(lasting))

    def propose(self, features: list[str]) -> None:
        try:
            # The first window may still hold records from before the change, so start after it.
            scaler = self.snapshot.restore().clone()
            candidate = ss.fit(
                self.source,
                scaler,
                watch=self.reference.watch,
                segment=self.reference.segment,
                since=self.recent[0].end,
            )
            # Whoever activates it must know if it has learned data that looked broken.
            facts = {"drifted": features, "broken": self.recent[-1].broken}
            candidate = candidate.with_metadata(replaces=self.snapshot.id, **facts)
            # Swapping a scaler under a trained model is skew, so a person activates it.
            ss.publish(candidate, self.scalers, activate=False)
        except ss.Error as error:  # A feature that has vanished cannot be fitted, for one.
            print(f"no candidate: {error}", flush=True)
        else:
            print(f"published candidate {candidate.id} for {', '.join(features)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("snapshot", type=ss.Snapshot.load)
    parser.add_argument("scalers", help="the topic of snapshots")
    parser.add_argument("--lasting", type=int, default=3, help="windows in a row, at least 2")
    parser.add_argument("--until-end", action="store_true", help="do not wait for new records")
    options = parser.parse_args()

    refitter = Refitter(options.source, options.snapshot, options.scalers, max(options.lasting, 2))
    ss.watch(
        options.source,
        ss.DriftMonitor(options.snapshot),
        refitter.on_report,
        events=f"{options.source}.drift",
        until_end=options.until_end,
    )


if __name__ == "__main__":
    main()
