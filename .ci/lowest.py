"""Prints what the quick tests need, with each dependency that users install at its floor."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
own = [each for name in extras.keys() - {"dev", "bench"} for each in extras[name]]
for requirement in sorted({*project["dependencies"], *own}):
    if not requirement.startswith(project["name"]):
        if ">=" not in requirement:
            raise SystemExit(f"{requirement} has no lowest version")
        print(re.sub(r">=([^,]+).*", r"==\1", requirement))
for requirement in extras["dev"]:
    if not requirement.startswith((project["name"], "mypy", "ruff", "import-linter", "build")):
        print(requirement)
