"""Prints the benchmark table as Markdown."""

import argparse
import compileall
import importlib

import stream_scale
from benchmarks.harness import Row

SECTIONS = (
    "records",
    "batches",
    "digests",
    "startup",
    "topics",
    "commands",
    "files",
    "drift",
    "drift_real",
    "serving",
    "spark",
)
HEADER = "| Work | Unit | Ours | Peer | Peer's | Floor | Ratio | Goal | Met |\n" + "|---" * 9 + "|"


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(row: Row) -> str:
    goal = f"{row.goal:.3g}x" if row.goal else ""
    if row.bound is not None:
        goal = f"{'≥' if row.higher_is_better else '≤'} {figure(row.bound)}"
    ratio = "" if row.ratio is None else f"{figure(row.ratio)}x"
    met = {True: "yes", False: "**no**", None: ""}[row.met]
    cells = [row.work, row.unit, figure(row.ours), row.peer_name, figure(row.peer)]
    return f"| {' | '.join([*cells, figure(row.floor), ratio, goal, met])} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="small inputs, rough figures")
    options = parser.parse_args()
    # pip gave the peers their bytecode. A checkout has none where Python is told not to write it.
    compileall.compile_dir(stream_scale.__path__[0], quiet=1)
    for name in options.sections or SECTIONS:
        section = importlib.import_module(f"benchmarks.{name}")
        print(f"\n### {section.__doc__.splitlines()[0].rstrip('.')}\n\n{HEADER}")
        for row in section.rows(options.quick):
            print(line(row), flush=True)


if __name__ == "__main__":
    main()
