"""Keeps one extreme value from ending a query, in engines that refuse to overflow or underflow."""

import math
import sys
from dataclasses import replace
from functools import cache

import numpy as np

from stream_scale.export.terms import Term, apply, clamp, shared, where

STRICT_DIALECTS = ("postgres", "bigquery")
TOP, BOTTOM = sys.float_info.max * (1 - 1e-15), 1e-307


def guarded(results: list[Term]) -> list[Term]:
    """Guard exponentials, and what is scaled by a constant. The formulas bound the rest."""

    @cache  # A shared term stays one term.
    def visit(step: Term) -> Term:
        if step.operation == "input" or not step.arguments:
            return step
        step = replace(step, arguments=tuple(map(visit, step.arguments)))
        if step.operation == "exp":
            x, limit = shared(step.arguments[0]), math.log(TOP)
            return where(x > limit, math.inf, apply("exp", clamp(x, -60, limit)))
        is_scaling = step.operation in ("*", "/") and step.arguments[1].operation == "constant"
        # A rank is always in range, and a guard would write its long search twice.
        return within_range(step) if is_scaling and step.arguments[0].operation != "line" else step

    return list(map(visit, results))


def within_range(step: Term) -> Term:
    """Give the zero or the infinity that other engines give."""
    x, constant = step.arguments
    undo = np.divide if step.operation == "*" else np.multiply
    with np.errstate(all="ignore"):
        top, bottom = undo(TOP, abs(constant.value)), undo(BOTTOM, abs(constant.value))
    if (bottom > BOTTOM).any():
        step = where(abs(x) < np.where(bottom > BOTTOM, bottom, 0), 0, step)
    if (top < TOP).any():
        step = where(abs(x) > top, x * np.copysign(math.inf, constant.value), step)
    return step
