"""The contents of small integer tensors while a program is traced.

Axes and shapes may come as tensors. Their elements are found by walking back to constants, sizes
and arguments, so `paddle.shape` arithmetic stays symbolic and a fed axis becomes a guard.
What the walk cannot follow is data, which becomes late symbols if a size is wanted of it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from xdsl.ir import BlockArgument, OpResult, SSAValue

from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, Value
from oarlock.dialects.prim.gradients import WithGradientOp
from oarlock.dialects.prim.placement import ConcatOp
from oarlock.dialects.prim.regions import sizes_from
from oarlock.dialects.prim.views import IotaOp, View
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, spec_of
from oarlock.runtime.artifact import MOST_GUARDED_VALUES

_ON_SIZES: dict[str, Callable[..., Any]] = {
    "prim.add": operator.add,
    "prim.sub": operator.sub,
    "prim.mul": operator.mul,
    "prim.neg": operator.neg,
    "prim.floordiv": sizes.floordiv,
    "prim.rem": lambda a, b: a - b * sizes.floordiv(a, b),
    "prim.max": sizes.maximum,
    "prim.min": sizes.minimum,
}
_REDUCERS: dict[str, Callable[..., Any]] = {"prim.reduce_sum": np.sum, "prim.reduce_prod": np.prod}
_MOVERS = (View, ConcatOp, IotaOp)  # their NumPy meanings work on arrays of sizes too
_PASSING_ON = {"prim.cast", "prim.copy", "prim.stop_gradient", "prim.check", "prim.with_gradient"}
_MOST_ATOMS = 64  # in a size's formula; squaring again and again would grow it without end


def is_small(spec: Spec) -> bool:
    fixed = all(isinstance(size, int) for size in spec.shape)
    return spec.dtype.kind in "iu" and fixed and sizes.estimate(spec.numel) <= MOST_GUARDED_VALUES


@dataclass
class Knowledge:
    """`given` holds the arguments' elements. `used` gathers those that the trace relied on.
    `late` names the arguments whose elements come only after the code is compiled ahead.

    While a Program is being built, what is not known yet is `lenient`ly made up: a size becomes
    a new symbol, and an axis is guessed, after which only the result's rank can be trusted.
    """

    given: dict[SSAValue, tuple[Dim, ...]] = field(default_factory=dict)
    used: dict[SSAValue, tuple[Dim, ...]] = field(default_factory=dict)
    late: dict[SSAValue, str] = field(default_factory=dict)
    lenient: bool = False
    guessed: bool = False
    _found: dict[SSAValue, np.ndarray | None] = field(default_factory=dict)
    _fresh: Iterator[int] = field(default_factory=count)

    def unknown(self) -> Dim:
        return sizes.symbol(f"q{next(self._fresh)}")

    def elements(self, value: SSAValue) -> np.ndarray | None:
        """An array of sizes, or None if they depend on data."""
        stack = [value]
        while stack:
            top = stack[-1]
            if top not in self._found and is_small(spec_of(top)):
                if waiting := [x for x in _sources(top) if x not in self._found]:
                    stack += waiting
                    continue
                self._found[top] = _as_stored(self._compute(top), spec_of(top))
            self._found.setdefault(stack.pop(), None)
        return self._found[value]

    def read(self, value: SSAValue) -> np.ndarray:
        """`elements`, with late symbols for the data in them, which hold in the current region."""
        if (known := self.elements(value)) is not None:
            return known
        found = guards.memo()
        stack = [value]
        while stack:
            top = stack[-1]
            if top not in found and (known := self.elements(top)) is not None:
                found[top] = known
            elif top not in found:
                sources = _sources(top) if _is_followed(top) else ()
                if waiting := [x for x in sources if x not in found]:
                    stack += waiting
                    continue
                known = _as_stored(_combined(top, found), spec_of(top)) if sources else None
                found[top] = _late(Value(top)) if known is None else known
            stack.pop()
        return found[value]

    def _compute(self, value: SSAValue) -> np.ndarray | None:
        shape: Any = spec_of(value).shape
        if isinstance(value, BlockArgument):
            if value in self.late:
                raise NotImplementedError(
                    f"a size or an axis that comes from the elements of {self.late[value]!r} "
                    "cannot be compiled ahead; make it a constant, or take it from a shape"
                )
            if value not in self.given:
                return None
            self.used[value] = self.given[value]
            return np.array(self.given[value], object).reshape(shape)
        return _combined(value, self._found)


def _is_followed(value: SSAValue) -> bool:
    op = value.owner
    if not isinstance(op, Primitive | WithGradientOp):
        return False
    has_rule = op.name in (*_PASSING_ON, *_ON_SIZES, *_REDUCERS) or isinstance(op, ConcatOp)
    return (has_rule or isinstance(op, View)) and all(is_small(spec_of(x)) for x in _sources(value))


def _combined(value: SSAValue, known: Mapping[SSAValue, np.ndarray | None]) -> np.ndarray | None:
    """A result's elements, from those of its op's operands."""
    shape: Any = spec_of(value).shape
    op, found = value.owner, [known[source] for source in _sources(value)]
    operands = [x for x in found if x is not None]
    if len(operands) < len(found) or not isinstance(op, Primitive | WithGradientOp):
        return None
    if op.name == "prim.full":
        element = op.setting("value")
        return np.full(shape, int(element) if isinstance(element, float) else element, object)
    if op.name in _PASSING_ON:
        return operands[0]
    assert isinstance(op, Primitive)
    if op.name in _ON_SIZES:
        return np.array(np.frompyfunc(_ON_SIZES[op.name], len(operands), 1)(*operands), object)
    if op.name in _REDUCERS:
        return np.array(_REDUCERS[op.name](operands[0], op.setting("axes"))).reshape(shape)
    if issubclass(type(op), _MOVERS) and not sizes.symbols(*op.setting("starts", ())):
        return np.array(type(op).reference(*operands, **op.settings), object)
    return None


def _late(data: Value) -> np.ndarray:
    """No symbol is negative, so each element is one symbol less another."""
    row = data.cast(DType.INT64).reshape((1, data.numel))
    symbols = np.array(sizes_from(ConcatOp.of(row, -row, axis=0).maximum(0)), object)
    above, below = symbols.reshape(2, -1)
    return (above - below).reshape(data.shape)


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    if not isinstance(value, OpResult):
        return ()
    return [value.op.operands[value.index]] if value.op.name in _PASSING_ON else value.op.operands


def _as_stored(elements: np.ndarray | None, spec: Spec) -> np.ndarray | None:
    """Numbers wrap as their dtype does. A size is trusted to fit in 32 bits, but not in fewer."""
    if elements is None:
        return None
    least, greatest = map(int, spec.dtype.limits)
    stored: list[Dim] = []
    for x in elements.flat:
        if not isinstance(x, sizes.Size):
            stored.append((int(x) - least) % (greatest - least + 1) + least)
        elif spec.dtype.itemsize < 4 or sum(map(len, x.terms)) > _MOST_ATOMS:
            return None
        else:
            stored.append(x)
    return np.array(stored, object).reshape(elements.shape)


_current: ContextVar[Knowledge] = ContextVar("knowledge")


@contextmanager
def knowing(knowledge: Knowledge) -> Iterator[Knowledge]:
    token = _current.set(knowledge)
    try:
        yield knowledge
    finally:
        _current.reset(token)


def as_sizes(tensor: Value) -> list[Dim]:
    knowledge = _current.get()
    elements = knowledge.elements(tensor.ssa)
    if elements is not None:
        return list(elements.flat)
    if not is_small(tensor.spec):
        text = f"a fixed number of integers, at most {MOST_GUARDED_VALUES}"
        raise NotImplementedError(f"a shape or a list of axes must be {text}")
    if knowledge.lenient:
        return [knowledge.unknown() for _ in range(sizes.estimate(tensor.numel))]
    return list(knowledge.read(tensor.ssa).flat)


def may_guess() -> bool:
    """Whether an axis that is not known yet may be guessed. Asking spoils the result's sizes."""
    knowledge = _current.get()
    knowledge.guessed = knowledge.lenient
    return knowledge.lenient
