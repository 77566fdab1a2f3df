# What mypy needs to know of Cython's pure-Python mode, which ships no usable types.
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, Self, TypeAlias, TypeVar, overload

_T = TypeVar("_T")

compiled: bool
NULL: Any

bint: TypeAlias = bool
char: TypeAlias = int
longlong: TypeAlias = int
uint: TypeAlias = int
ulonglong: TypeAlias = int
Py_ssize_t: TypeAlias = int
void: TypeAlias = None
double: Any
long: Any
const_longlong: Any

class pointer(Generic[_T]):
    def __getitem__(self, index: int) -> _T: ...
    def __setitem__(self, index: int, value: _T) -> None: ...
    def __add__(self, offset: int) -> Self: ...

p_char: TypeAlias = pointer[int]
p_double: TypeAlias = pointer[float]
p_float: TypeAlias = pointer[float]
p_int: TypeAlias = pointer[int]
p_longlong: TypeAlias = pointer[int]
p_Py_ssize_t: TypeAlias = pointer[int]
p_void: Any
pp_char: TypeAlias = pointer[p_char]
pp_void: TypeAlias = pointer[Any]

class _GilState(AbstractContextManager[None, None]):
    def __call__(self, function: _T) -> _T: ...
    def __exit__(self, *details: object) -> None: ...

gil: _GilState
nogil: _GilState

def address(value: _T) -> pointer[_T]: ...
def cast(kind: type[_T], value: object) -> _T: ...
def ccall(function: _T) -> _T: ...
def cclass(cls: _T) -> _T: ...
def cfunc(function: _T) -> _T: ...
@overload
def declare(kind: type[int], value: int) -> int: ...
@overload
def declare(kind: Any, value: object = ...) -> Any: ...
def exceptval(value: object = ..., *, check: bool = ...) -> Callable[[_T], _T]: ...
def final(cls: _T) -> _T: ...
def inline(function: _T) -> _T: ...
def sizeof(kind: object) -> int: ...
