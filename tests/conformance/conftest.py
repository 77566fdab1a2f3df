import os
import shutil

import pytest

from tests.support.serdes import registry, serdes  # noqa: F401


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def spark():
    from tests.support.spark import cluster

    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Java 17 to run Spark")
    with cluster(**{"spark.master": "local[1]"}) as session:
        yield session
