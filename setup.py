"""Compiles the hot modules: every .py file under src/ that has a .pxd file beside it."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Fused multiply-adds and fast-math would make the bits depend on the machine.
FLAGS = (
    ["/O2", "/fp:precise"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
)
if sys.platform != "win32":
    # Methods are inlined only if no other library could replace them. And packing a sketch's
    # fields into one vector would lengthen the chain of operations that each value waits for.
    FLAGS += ["-fvisibility=hidden", "-fno-tree-slp-vectorize"]
if sys.platform == "linux":
    FLAGS.append("-fno-plt")  # The record loops make many small calls into Python.

# These are built a second time, into stream_scale/avx2, and chosen when they are imported.
VECTORISED = {
    *(
        f"stream_scale.mappings.{name}"
        for name in ("affine", "likelihood", "normal", "norms", "power")
    ),
    *(f"stream_scale.sketches.{name}" for name in ("extremes", "memory", "moments")),
}


def baseline(header: Path) -> Extension:
    name = ".".join(header.relative_to("src").with_suffix("").parts)
    source = header.with_suffix(".py").as_posix()
    return Extension(name, [source], depends=["setup.py"], extra_compile_args=FLAGS)


def with_avx2(extension: Extension) -> Extension:
    generated = Path(extension.sources[0])
    copy = shutil.copy2(generated, generated.with_suffix(".avx2.c"))  # So it has its own object.
    name = f"stream_scale.avx2.{generated.stem}"
    flags = [*FLAGS, "-mavx2"]
    return Extension(name, [Path(copy).as_posix()], depends=["setup.py"], extra_compile_args=flags)


extensions = cythonize(
    [baseline(header) for header in sorted(Path("src").rglob("*.pxd"))],
    build_dir="build/cython",
    include_path=["src"],
    # Bounds are checked, except in a module that starts with `# cython: boundscheck=False`.
    compiler_directives={
        "language_level": 3,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
    },
)
if sysconfig.get_platform() == "linux-x86_64":
    extensions += [with_avx2(extension) for extension in extensions if extension.name in VECTORISED]

setup(ext_modules=extensions, options={"build_ext": {"parallel": os.cpu_count()}})
