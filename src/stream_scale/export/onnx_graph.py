"""Renders terms as ONNX nodes. A variant is a column of the model's input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from stream_scale.export.lines import Line
from stream_scale.export.terms import NEUTRAL, Term

OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<": "Less", "<=": "LessOrEqual", "=": "Equal",
    "abs": "Abs", "sqrt": "Sqrt", "log": "Log", "exp": "Exp", "greatest": "Max", "least": "Min",
    "where": "Where",
}  # fmt: skip


def looks_idle(term: Term) -> bool:
    """onnxruntime drops a step whose one constant, rounded to float32, would change nothing."""
    if term.operation not in ("+", "-", "*", "/") or term.arguments[1].operation != "constant":
        return False
    values = term.arguments[1].value
    return (
        len(values) == 1 and abs(values[0]) < 2 and np.float32(values[0]) == NEUTRAL[term.operation]
    )


class Graph:
    """Nodes and their constants. The variants of a term lie along `axis` of its tensor."""

    def __init__(self, opset: int, axis: int) -> None:
        self.opset, self.axis = opset, axis
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._rendered: dict[Term, str] = {}

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"scaler/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: ArrayLike) -> str:
        name = f"scaler/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def render(self, term: Term) -> str:
        """Return the name of a term's tensor."""
        if term not in self._rendered and looks_idle(term):
            self._rendered[term] = self._disguised(term)
        elif term not in self._rendered:
            self._rendered[term] = self._new(term, [*map(self.render, term.arguments)])
        return self._rendered[term]

    def _new(self, term: Term, inputs: list[str]) -> str:
        match term.operation:
            case "input":
                return str(term.value)
            case "constant":
                return self._by_variant(term.value[:, None])
            case "shared":
                return inputs[0]
            case "line":
                return self._height(inputs[0], term.value)
            case "row max" if self.opset < 18:
                return self.add("ReduceMax", *inputs, axes=[self.axis])
            case "row max" | "row sum":
                operator = "ReduceMax" if term.operation == "row max" else "ReduceSum"
                return self.add(operator, *inputs, self.constant(np.array([self.axis], np.int64)))
        return self.add(OPERATORS[term.operation], *inputs)

    def _disguised(self, term: Term) -> str:
        """The same result by other steps."""
        x, constant = term.arguments
        if term.operation in ("*", "/"):
            return self.render(
                x * (constant.value / 2) * 2
                if term.operation == "*"
                else x / (constant.value * 2) * 2
            )
        signed = constant.value if term.operation == "+" else -constant.value
        return self.add("Sum", self.render(x), self.constant(signed))

    def _by_variant(self, rows: ArrayLike) -> str:
        """A constant, from a matrix with a row for each variant."""
        return self.constant(np.moveaxis(np.asarray(rows), 0, self.axis))

    def _height(self, x: str, lines: Sequence[Line]) -> str:
        """Find each value's cell by a binary search, with a few nodes for each halving."""
        levels = max((max(len(line.knots) for line in lines) - 1).bit_length(), 1)

        def table(name: str) -> np.ndarray:
            columns = [getattr(line, name) for line in lines]
            return np.array([np.pad(each, (0, 2**levels - len(each)), "edge") for each in columns])

        def look_up(rows: np.ndarray, cell: str) -> str:
            return self.add("GatherElements", self._by_variant(rows), cell, axis=1 - self.axis)

        knots = table("knots")
        middle = self._by_variant(knots[:, 2 ** (levels - 1), None])
        cell = self.add("Cast", self.add("LessOrEqual", middle, x), to=TensorProto.INT32)
        for level in reversed(range(levels - 1)):
            middle = look_up(knots[:, 2**level :: 2 ** (level + 1)], cell)
            upper = self.add("Cast", self.add("LessOrEqual", middle, x), to=TensorProto.INT32)
            cell = self.add("Add", self.add("Add", cell, cell), upper)
        knot = look_up(knots, cell)
        along = self.add("Div", self.add("Sub", x, knot), look_up(table("width"), cell))
        risen = self.add(
            "Mul", self.add("Min", along, self.constant(1.0)), look_up(table("rise"), cell)
        )
        past = self.add("Add", look_up(table("after"), cell), risen)
        height = self.add("Where", self.add("Less", knot, x), past, look_up(table("at"), cell))
        if all(line.before == line.at[0] for line in lines):
            return height
        before = self._by_variant([[line.before] for line in lines])
        return self.add("Where", self.add("Less", x, knot), before, height)
