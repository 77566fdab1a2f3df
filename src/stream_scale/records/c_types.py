"""What mypy sees of the C types that c_types.pxd defines."""

from typing import Any, TypeAlias

import cython
import numpy as np
from numpy.typing import NDArray

if not cython.compiled:
    Byte: TypeAlias = int
    Bits: TypeAlias = int
    Single: TypeAlias = float
    Text: TypeAlias = Any
    Bytes: TypeAlias = Any
    Output: TypeAlias = Any
    ByteView: TypeAlias = NDArray[np.uint8]
    ReadOnlyView: TypeAlias = NDArray[np.uint8]
    IndexView: TypeAlias = NDArray[np.intp]
    SpanView: TypeAlias = NDArray[np.intp]
    FloatView: TypeAlias = NDArray[np.float64]
    MatrixView: TypeAlias = NDArray[np.float64]
