"""docs/tutorials/drift.md runs as it is written, and prints what it shows."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.support.commands import invoke

PAGE = Path(__file__).parents[2] / "docs" / "tutorials" / "drift.md"


@pytest.mark.slow
def test_the_tutorial_runs_from_start_to_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, statuses = {}, []
    for kind, block in re.findall(
        r"^```(python|console)\n(.*?)^```", PAGE.read_text(), re.M | re.S
    ):
        if kind == "python":
            exec(block, names)
            continue
        command, _, shown = block.partition("\n")
        result = invoke(*shlex.split(command.removeprefix("$ stream-scale")))
        is_as_shown = doctest.OutputChecker().check_output(shown, result.stdout, doctest.ELLIPSIS)
        assert is_as_shown, result.output
        statuses.append(result.exit_code)
    assert statuses == [0, 0, 1]
    assert "distance[carrier=WN]" in Path("report.html").read_text("utf-8")
