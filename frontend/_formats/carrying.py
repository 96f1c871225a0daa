"""Records a saved model's branches and loops, whose values Paddle lets change their types.

A name that a branch or a loop has yet to define holds a stand-in of any type, a counter may be
0-d here and 1-d there, and labels may start as int32 and go on as int64. Each gets one type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from oarlock._formats.program_builder import ProgramBuilder
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Variable

# None stands for what is not defined.
Values = Sequence[Node | None]
# What `to_static` has put in a name that is not defined, in one version or another.
_STAND_INS = (1.77113e27, 1.77113e279)


class _Refit(Exception):
    """Some types are known better now, so the recording starts again."""


class _Types:
    def __init__(self, b: ProgramBuilder) -> None:
        self._b, self._models = b, dict[int, Node]()

    def _is_undefined(self, x: Node | None) -> bool:
        number = self._b.number(x)
        return x is None or (type(number) is float and np.isclose(number, _STAND_INS).any())

    def _fitted(self, position: int, x: Node | None) -> Node:
        b, model = self._b, self._models.get(position)
        if model is None:
            return x or b.constant(np.array(_STAND_INS[0]))
        if x is None or self._is_undefined(x):
            return b.full([max(size, 0) for size in model.shape], 0, model.dtype)
        if len(x.shape) < len(model.shape) and set(model.shape) <= {1, -1}:
            x = b.call("reshape", x=x, shape=[1] * len(model.shape))
        return x if x.dtype is model.dtype else b.call("cast", x=x, dtype=model.dtype)

    def fitted(self, values: Values) -> list[Variable]:
        return [Variable(self._fitted(k, x)) for k, x in enumerate(values)]

    def compare(self, firsts: Sequence[Node], seconds: Sequence[Node]) -> list[Sequence[Node]]:
        count = len(self._models)
        for position, pair in enumerate(zip(firsts, seconds, strict=True)):
            if len({(x.dtype, len(x.shape)) for x in pair}) > 1:
                self._models.setdefault(position, max(pair, key=self._breadth))
        if len(self._models) > count:
            raise _Refit
        return [firsts, seconds]

    def _breadth(self, x: Node) -> tuple[int, ...]:
        return not self._is_undefined(x), len(x.shape), x.dtype.is_float, x.dtype.itemsize


def branch(b: ProgramBuilder, flag: Node, sides: Sequence[Callable[[], Values]]) -> list[Node]:
    types = _Types(b)
    functions = [partial(lambda side: types.fitted(side()), side) for side in sides]
    while True:
        try:
            return [x._node for x in regions.branch(Variable(flag), functions, types.compare)]
        except _Refit:
            continue


def loop(
    b: ProgramBuilder,
    flag: Node,
    firsts: Values,
    turn: Callable[[list[Node]], tuple[Node, Values]],
) -> list[Node]:
    """`turn` gives the next flag and values."""
    types = _Types(b)

    def fitted_turn(taken: list[Variable]) -> tuple[Variable, list[Variable]]:
        again, following = turn([x._node for x in taken])
        ends = types.fitted(following)
        types.compare([x._node for x in starts], [x._node for x in ends])
        return Variable(again), ends

    while True:
        starts = types.fitted(firsts)
        try:
            return [x._node for x in regions.loop(Variable(flag), fitted_turn, starts)]
        except _Refit:
            continue
