"""What users install works outside the checkout. The dependencies are borrowed from this run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
# These builds only have to work, and optimising takes most of a build's time.
UNOPTIMISED = """#!/bin/sh
exec cc "$@" -O0
"""


def run(*command, cwd, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """A repository of the files that git tracks here, as they are now."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *step, cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["a wheel built from the sdist", "a git URL"])
def test_an_install_runs_the_demo(way, repository, tmp_path):
    compiler = tmp_path / "cc-unoptimised"
    compiler.write_text(UNOPTIMISED)
    compiler.chmod(0o755)
    source = f"git+{repository.as_uri()}"
    if way != "a git URL":
        run(sys.executable, "-m", "build", cwd=repository, CC=str(compiler))
        (source,) = (repository / "dist").glob("*.whl")
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source]
    run(*install, cwd=tmp_path, CC=str(compiler))

    where = "import stream_scale.sketches.tdigest as module; print(module.__file__)"
    module = Path(run(sys.executable, "-c", where, cwd=tmp_path, PYTHONPATH=str(site)).strip())
    assert module.is_relative_to(site)
    assert module.suffix != ".py"
    assert (site / "stream_scale" / "py.typed").exists()
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert installed == {"bin", "stream_scale"}
    command = [sys.executable, site / "bin" / "stream-scale", "demo"]
    assert "f3" in run(*command, cwd=tmp_path, PYTHONPATH=str(site))
