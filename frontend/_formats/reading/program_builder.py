"""Records calls in a Program of its own, whatever the mode and the default Programs are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock._core.calls import Call, slot
from oarlock._core.lines import user_line
from oarlock._static.graph import Node, Step, constant_node
from oarlock._static.plan import RANDOM_STATE
from oarlock._static.program import Program, Variable
from oarlock.dialects.dtypes import DType, decode, encode
from oarlock.runtime.artifact import MOST_GUARDED_VALUES


def as_call(function: str, arguments: Mapping[str, Any], kind: type) -> tuple[Call, list[Any]]:
    """The call and its operands, which are the arguments of that kind."""
    operands: list[Any] = []

    def take(value: Any) -> Any:
        if isinstance(value, kind):
            operands.append(value)
            return slot(len(operands) - 1)
        return tuple(map(take, value)) if isinstance(value, list | tuple) else value

    return Call(function, tuple((name, take(x)) for name, x in arguments.items())), operands


class ProgramBuilder:
    def __init__(self) -> None:
        self.program = Program()
        self._line = user_line()
        self._numbers: dict[Node, Any] = {}
        self._declared: dict[str, Any] = {}  # a model makes the same few calls again and again

    def _name(self, stem: str) -> str:
        return f"{stem}.{len(self.program._nodes)}"

    def call_list(self, function: str, /, **arguments: Any) -> list[Node]:
        """Tensors come as nodes. Arguments that are left out take their defaults."""
        from oarlock._core.recording import declare_results  # xDSL is slow to import

        call, operands = as_call(function, arguments, Node)
        step = Step(call, operands, self._line)
        flows = any(node.wants_gradient for node in operands)
        key = repr((call, [(x.dtype, x.shape, x.values) for x in operands]))
        try:
            if (declared := self._declared.get(key)) is None:
                declared = self._declared[key] = declare_results(call, operands, self._line)
        except (IndexError, NotImplementedError, TypeError, ValueError) as problem:
            # Whoever reports this gives the user's line.
            raise type(problem)(str(problem).rpartition(f"{self._line}: ")[2]) from None
        results = []
        for dtype, shape, values in declared:
            is_stopped, name = not (flows and dtype.is_inexact), self._name(function)
            results.append(node := Node("result", name, dtype, shape, values, is_stopped, step))
            self.program._add(node)
        step.results = list(results)
        return results

    def call(self, function: str, /, **arguments: Any) -> Node:
        (result,) = self.call_list(function, **arguments)
        return result

    def constant(self, array: np.ndarray) -> Node:
        self.program._add(node := constant_node(self._name("constant"), array))
        if array.size == 1:
            self._numbers[node] = decode(array).item()
        return node

    def full(self, shape: Any, value: Any, dtype: DType) -> Node:
        if not dtype.is_inexact and isinstance(value, float) and dtype is not DType.BOOL:
            # A float64 attribute rounds the greatest int64 up.
            value = min(int(value), dtype.limits[1]) if dtype is DType.INT64 else int(value)
        node = self.call("full", shape=shape, fill_value=value, dtype=dtype)
        if not isinstance(value, Node) and set(node.shape) <= {1}:
            self._numbers[node] = decode(encode(value, dtype)).item()
        return node

    def tensor(self, value: Any) -> Node:
        """A number becomes a 0-d constant."""
        return value if isinstance(value, Node) else self.constant(np.array(value))

    def elements(self, value: Any) -> list[Any]:
        """Of integers in any form: each as a number where it is known, or else as a 0-d tensor."""
        if isinstance(value, list | tuple):
            return [x for item in value for x in self.elements(item)]
        if not isinstance(value, Node):
            return [value]
        if not value.shape:
            return [value if x is None else x for x in value.values or [None]]
        if len(value.shape) > 1 or not 0 <= value.shape[0] <= MOST_GUARDED_VALUES:
            raise ValueError(f"expected a few integers, but got the shape {list(value.shape)}")
        known = enumerate(value.values or [None] * value.shape[0])
        return [
            self.call("getitem", x=value, index=[k], steps=()) if x is None else x for k, x in known
        ]

    def number(self, node: Any) -> Any:
        """The element of a constant that has only one. Any other tensor stays as it is."""
        return self._numbers.get(node, node)

    def random_key(self) -> Node:
        key = self.program._read(Variable(RANDOM_STATE), "rand")
        self.program._write(RANDOM_STATE, self.call("next_key", key=key))
        return key


def integers(value: Any) -> Any:
    """The elements of an integer tensor where they are known, and otherwise the tensor."""
    if isinstance(value, list):
        return tuple(map(integers, value))
    if not isinstance(value, Node):  # an attribute of a `.pdmodel`
        return value
    return value if value.values is None or None in value.values else value.values
