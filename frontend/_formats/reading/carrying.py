"""Records the branches and loops of a saved model, whose values may change their types.

A name that a branch or a loop has yet to define holds a stand-in of any type, a counter may be
0-d here and 1-d there, and labels may start as int32 and go on as int64. Each gets one type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Variable

# None stands for what is not defined.
Values = Sequence[Node | None]
# By position, the type that the values there are to take.
Models = dict[int, Type]
# What `to_static` has put in a name that is not defined, in one version or another.
_STAND_INS = (1.77113e27, 1.77113e279)


class _Refit(Exception):
    """Some types are known better now, so the recording starts again."""


class Carrier:
    def __init__(self, b: ProgramBuilder) -> None:
        self._b, self._undefined = b, set[Node]()

    def branch(self, flag: Node, sides: Sequence[Callable[[], Values]]) -> list[Node]:
        models: Models = {}
        ends: list[Sequence[Node]] = []

        def paired(*found: Sequence[Node]) -> list[Sequence[Node]]:
            self._compare(models, *found)
            ends[:] = found
            return ends

        functions = [partial(lambda side: self._all_fitted(models, side()), x) for x in sides]
        while True:
            with suppress(_Refit):
                return self._joined(regions.branch(Variable(flag), functions, paired), *ends)

    def loop(
        self, flag: Node, firsts: Values, turn: Callable[[list[Node]], tuple[Node, Values]]
    ) -> list[Node]:
        """`turn` gives the next flag and values."""
        models: Models = {}
        ends: list[Node] = []

        def fitted_turn(taken: list[Variable]) -> tuple[Variable, list[Variable]]:
            again, following = turn(self._joined(taken, starts))
            ends[:] = [x._node for x in self._all_fitted(models, following)]
            self._compare(models, starts, ends)
            return Variable(again), list(map(Variable, ends))

        while True:
            starts = [x._node for x in self._all_fitted(models, firsts)]
            with suppress(_Refit):
                lasts = regions.loop(Variable(flag), fitted_turn, list(map(Variable, starts)))
                return self._joined(lasts, starts, ends)

    def _joined(self, results: Sequence[Variable], *sources: Sequence[Node]) -> list[Node]:
        """What comes from stand-ins alone is one too."""
        for result, *own in zip(results, *sources, strict=True):
            if all(map(self._is_undefined, own)):
                self._undefined.add(result._node)
        return [x._node for x in results]

    def _is_undefined(self, x: Node) -> bool:
        number = self._b.number(x)
        return x in self._undefined or (
            type(number) is float and bool(np.isclose(number, _STAND_INS).any())
        )

    def _fitted(self, x: Node | None, model: Type | None) -> Node:
        b, x = self._b, x or self._b.constant(np.array(_STAND_INS[0]))
        if model is None:
            return x
        is_lower, is_single = len(x.shape) < len(model.shape), set(model.shape) <= {1}
        if self._is_undefined(x) or (is_lower and b.number(x) == 0):  # Paddle 2.6's stand-in
            return b.full([max(size, 0) for size in model.shape], 0, model.dtype)
        if is_lower and is_single:
            x = b.call("reshape", x=x, shape=model.shape)
        return x if x.dtype is model.dtype else b.call("cast", x=x, dtype=model.dtype)

    def _all_fitted(self, models: Models, values: Values) -> list[Variable]:
        return [Variable(self._fitted(x, models.get(k))) for k, x in enumerate(values)]

    def _compare(self, models: Models, *sides: Sequence[Node]) -> None:
        def by_rank(x: Node) -> tuple[int, ...]:
            return not self._is_undefined(x), len(x.shape)

        def by_dtype(x: Node) -> tuple[int, ...]:
            is_made = self._b.number(x) != 0
            return not self._is_undefined(x), is_made, x.dtype.is_float, x.dtype.itemsize

        count = len(models)
        for position, pair in enumerate(zip(*sides, strict=True)):
            if len({(x.dtype, len(x.shape)) for x in pair}) > 1:
                type = Type(max(pair, key=by_dtype).dtype, max(pair, key=by_rank).shape)
                models.setdefault(position, type)
        if len(models) > count:
            raise _Refit
