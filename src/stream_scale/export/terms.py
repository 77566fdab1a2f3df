"""Arithmetic as a tree, which ONNX, SQL and Spark each render."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

Operation = Literal[
    "input", "constant", "shared", "+", "-", "*", "/", "<", "<=", "=", "abs", "sqrt", "log", "exp",
    "greatest", "least", "where", "line", "row sum", "row max",
]  # fmt: skip
NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1, "greatest": -math.inf, "least": math.inf}


@dataclass(frozen=True, eq=False)
class Term:
    """A step of a formula, on doubles.

    A formula covers several *variants* at once: columns in ONNX, groups in SQL. The `value` of a
    constant is an array, with one number for all variants or one for each.
    """

    operation: Operation
    arguments: tuple[Term, ...] = ()
    value: Any = None

    def __add__(self, other: Operand) -> Term:
        return apply("+", self, other)

    def __sub__(self, other: Operand) -> Term:
        return apply("-", self, other)

    def __mul__(self, other: Operand) -> Term:
        return apply("*", self, other)

    def __truediv__(self, other: Operand) -> Term:
        return apply("/", self, other)

    def __lt__(self, other: Operand) -> Term:
        return apply("<", self, other)

    def __le__(self, other: Operand) -> Term:
        return apply("<=", self, other)

    def __gt__(self, other: Operand) -> Term:
        return apply("<", other, self)

    def __abs__(self) -> Term:
        return apply("abs", self)

    def is_always(self, number: float) -> bool:
        return self.operation == "constant" and bool((self.value == number).all())


Operand = Term | ArrayLike


def term(operand: Operand) -> Term:
    if isinstance(operand, Term):
        return operand
    values = np.atleast_1d(np.asarray(operand, dtype=np.float64))
    alike = len(np.unique(values)) == 1
    return Term("constant", value=values[:1] if alike else values)


def apply(operation: Operation, *operands: Operand) -> Term:
    """Return a step, or its first operand if the step would change nothing."""
    arguments = tuple(map(term, operands))
    if operation in NEUTRAL and arguments[1].is_always(NEUTRAL[operation]):
        return arguments[0]
    return Term(operation, arguments)


def where(condition: Term, then: Operand, otherwise: Operand) -> Term:
    """A comparison with a missing value counts as false."""
    return apply("where", condition, then, otherwise)


def clamp(x: Term, floor: Operand = -math.inf, ceiling: Operand = math.inf) -> Term:
    """Engines differ in what this makes of a missing value."""
    return apply("least", apply("greatest", x, floor), ceiling)


def shared(x: Term) -> Term:
    """Mark a term that is used many times, so that SQL works it out once, in a subquery."""
    return x if x.operation in ("input", "constant", "shared") else Term("shared", (x,))
