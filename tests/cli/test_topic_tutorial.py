"""The tutorial on topics runs as it is written, on real Kafka."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.commands import run

PAGE = Path(__file__).parents[2] / "docs" / "tutorials" / "topic.md"


def test_the_tutorial(topics):
    text = PAGE.read_text(encoding="utf-8").replace("localhost:9092", topics.servers)
    names, printed = {}, {}
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        for line in block.splitlines() if language == "sh" else ():
            _, command, *arguments = shlex.split(line)
            printed[command] = run(command, *arguments)
    assert re.search(r"dep_delay +quantile", printed["profile"])
    flights = names["january"]
    fitted = flights[flights.time_hour < "2013-01-25"]
    expected = (flights.air_time[0] - fitted.air_time.mean()) / fitted.air_time.std(ddof=0)
    assert (names["first"]["air_time"], names["first"]["flight"]) == (pytest.approx(expected), 1545)
    assert len(topics.read("flights-scaled")) == len(flights)
    assert len(topics.read("flights-scaled.dlq")) == 1
