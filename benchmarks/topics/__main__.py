"""Prints some of the rows on topics. Each group of rows takes about half a minute."""

import argparse

from benchmarks.__main__ import HEADER, line
from benchmarks.topics import GROUPS, rows

parser = argparse.ArgumentParser(prog="python -m benchmarks.topics", description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of: {', '.join(GROUPS)}")
parser.add_argument("--seconds", type=float, default=3, help="how long to time each warm run")
options = parser.parse_args()
if unknown := set(options.groups) - set(GROUPS):
    parser.error(f"unknown groups: {', '.join(unknown)}")
print(HEADER)
for row in rows(False, options.groups, options.seconds):
    print(line(row), flush=True)
