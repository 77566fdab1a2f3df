"""Prints what the quick tests need, with each dependency that users install at its floor."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
names = extras.keys() - {"dev", "bench"}
needed = {*project["dependencies"], *(each for name in names for each in extras[name])}
for requirement in sorted({*needed, *extras["dev"]}):
    if requirement.startswith(
        (project["name"], "build", "cython", "import-linter", "mypy", "ruff")
    ):
        continue
    if requirement in needed and ">=" not in requirement:
        raise SystemExit(f"{requirement} has no lowest version")
    print(re.sub(r">=([^,]+).*", r"==\1", requirement))
