"""docs/api.md lists every public name, with its real parameters."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
FIRST_CELLS = " ".join(re.findall(r"^\| (`.*?) \|", PAGE, re.MULTILINE))
ENTRIES = dict(re.findall(r"`([\w.]+)(\(.*?\))?`", FIRST_CELLS))


def parameters_of(thing):
    signature = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    text = str(inspect.Signature(bare))
    return text.replace("'", '"').replace("datetime.", "").replace("<factory>", "{}")


@pytest.mark.parametrize("module", ["", "export.", "sketches.", "sklearn.", "spark."])
def test_every_public_name_is_listed(module):
    names = import_module(f"stream_scale.{module}".rstrip(".")).__all__
    assert {module + name for name in names} - set(ENTRIES) == set()


@pytest.mark.parametrize("name", ENTRIES)
def test_every_entry_is_real(name):
    *path, last = f"stream_scale.{name}".split(".")
    owner = pkgutil.resolve_name(".".join(path))
    if ENTRIES[name]:
        assert ENTRIES[name] == parameters_of(getattr(owner, last))
    elif hasattr(owner, last):
        assert not inspect.isroutine(getattr(owner, last)), "its parameters are not given"
    else:
        assert last in inspect.get_annotations(owner)
