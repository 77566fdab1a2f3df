"""The AVX2 build and the baseline build give the same bits."""

import os
import subprocess
import sys

import numpy as np
import pytest

from stream_scale.mappings import power

PROGRAM = """
import hashlib, numpy as np, stream_scale as ss
from stream_scale.mappings import power
print("avx2" in power.__file__)
# Whole numbers and divisions only, since NumPy's own functions differ between its builds.
rng = np.random.default_rng(0)
data = rng.integers(-100, 10**6, (20_001, 5)) / rng.integers(1, 1000, (20_001, 5))
data[::97] = np.nan
for scaler in [
    ss.StandardScaler(), ss.MinMaxScaler(), ss.Normalizer(), ss.PowerTransformer(),
    ss.QuantileTransformer(output_distribution="normal"),
]:
    scaler.learn_many(data)
    output = np.nan_to_num(scaler.transform_many(data), nan=7.0)
    print(scaler.snapshot().id, hashlib.sha256(output).hexdigest())
"""


def run(**variables):
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.check_output(command, env=os.environ | variables, text=True).splitlines()


@pytest.mark.skipif("avx2" not in power.__file__, reason="there is one build on this machine")
@pytest.mark.thorough
def test_both_builds_agree():
    found = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    wide, narrow = run(), run(NPY_DISABLE_CPU_FEATURES=" ".join(found))
    assert (wide[0], narrow[0]) == ("True", "False")
    assert wide[1:] == narrow[1:]
