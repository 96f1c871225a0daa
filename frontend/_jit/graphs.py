"""Compiles a sequence of noted calls as one program.

Sizes and numbers are constants until they are seen to vary.
"""

from __future__ import annotations

import marshal
from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from oarlock._core.calls import Call, Runtime, slot
from oarlock._core.lines import Line
from oarlock._core.operations import operation
from oarlock._eager.recipes import Computation, Recipe, as_array
from oarlock._eager.storage import Form
from oarlock._jit.outlines import Body, Callee, Control, Outline, for_gradient, reaches, walk
from oarlock._ops.kinds import Sizes, Tensor, Tensors
from oarlock.dialects import guards
from oarlock.runtime.gpu.arrays import Array

if TYPE_CHECKING:
    from xdsl.ir import SSAValue

    from oarlock._core.recording import Recorder

REVALUED = Call("revalued", (("x", slot(0)), ("value", slot(1))))
_MOST_VARIANTS = 6  # the last of which leaves everything open


@operation(returns=tuple)
def _same_sizes(tensors: Tensors, sizes: Sizes, pairs: Any) -> tuple[Tensor, ...]:
    """Gives one symbol to each pair of positions among all the tensors' sizes and `sizes`."""
    listed = [*(size for x in tensors for size in x.shape), *sizes]
    for first, second in pairs:
        guards.require_equal(listed[first], listed[second], "the sizes differ")
    return ()


class Graph:
    """`saved` are the values that the gradient reads, and `inner` those that it passes through."""

    def __init__(
        self, outline: Outline, forms: Sequence[Form], is_active: Sequence[bool], lines: list[Line]
    ) -> None:
        self.outline, self.lines = outline, lines
        self.is_late = any(form.is_late for form in forms)
        self.roles = {
            -1 - value: role
            for callee, operands, _ in walk(outline.steps)
            if isinstance(callee, Callee)
            for value, role in zip(operands, callee.roles, strict=True)
            if role
        }
        self.inner, self.saved = for_gradient(outline, is_active)
        self.reaches = reaches(outline, is_active)
        self.results = (*outline.results, *(x for x in self.saved if x not in outline.results))
        self._variants: list[Variant] = []
        self._seen: list[list[Any]] = []
        self._latest: tuple[Any, Any] = None, None

    def variant(self, shapes: list[tuple[int, ...]], scalars: list[Any]) -> Variant:
        key = shapes, marshal.dumps(scalars, 2)  # which tells -0.0 from 0.0, and not NaN from NaN
        latest, variant = self._latest
        if key != latest:
            seen = [*(size for shape in shapes for size in shape), *scalars]
            variant = next((x for x in self._variants if x.holds(seen)), None)
            if variant is None:
                self._seen.append(seen)
                self._variants.append(variant := Variant(self, self._seen))
            self._latest = key, variant
        return variant


class Variant:
    """The code for one choice of constants. Positions count the arguments' sizes, then scalars.

    A size that a call takes is tied to an earlier one, if the two have always been equal.
    """

    def __init__(self, graph: Graph, seen: list[list[Any]]) -> None:
        self.graph, self._axes = graph, sum(x[2] for x in graph.outline.arguments)
        self.constants: dict[int, Any] = {}
        self.ties: list[tuple[int, int]] = []
        firsts: dict[tuple[Any, ...], int] = {}
        for position, values in enumerate(zip(*seen, strict=True)):
            role = graph.roles.get(position - self._axes) if position >= self._axes else "axis"
            if role is None:  # from a trace that was given up
                continue
            if len(set(map(repr, values))) == 1 and len(seen) < _MOST_VARIANTS:
                self.constants[position] = values[0]
            elif role != "number" and len(seen) < _MOST_VARIANTS:
                first = firsts.setdefault(values, position)
                self.ties += [(first, position)] if role == "size" and first != position else []
        self._texts = {position: repr(x) for position, x in self.constants.items()}
        self.open = [k for k in sorted(graph.roles) if k + self._axes not in self.constants]
        gpu = graph.outline.gpu
        self.forward = Recipe(_Program(self, graph.results, ()), gpu)
        self.backward = Recipe(_Program(self, graph.outline.ends, graph.saved), gpu)

    def holds(self, seen: list[Any]) -> bool:
        return all(repr(seen[k]) == text for k, text in self._texts.items()) and all(
            seen[j] == seen[k] for j, k in self.ties
        )

    def arrays(self, scalars: list[Any]) -> list[Array]:
        """The scalars that are left open, as arguments."""
        return [as_array(Runtime(self.graph.roles[k], scalars[k])) for k in self.open]

    def scalar(self, number: int) -> Any:
        return self.constants.get(self._axes + number)

    def tying(self, values: list[SSAValue]) -> tuple[Call, list[SSAValue]]:
        count = len(self.graph.outline.arguments)
        scalars = zip(self.open, values[count:], strict=False)
        sized = [(self._axes + k, x) for k, x in scalars if self.graph.roles[k] == "size"]
        places = {position: self._axes + k for k, (position, _) in enumerate(sized)}
        slots = tuple(map(slot, range(count + len(sized))))
        pairs = tuple((places.get(j, j), places[k]) for j, k in self.ties)
        arguments = ("tensors", slots[:count]), ("sizes", slots[count:]), ("pairs", pairs)
        return Call("same_sizes", arguments), [*values[:count], *(x for _, x in sized)]


class _Program(Computation):
    """It takes the tensors, the open scalars, and then the values that were `saved`."""

    name, reads_results = "to_static", False

    def __init__(self, variant: Variant, results: Sequence[int], saved: Sequence[int]) -> None:
        self.variant, self.results, self.saved = variant, results, saved
        graph, outline = variant.graph, variant.graph.outline
        self.roles = (
            *(None for _ in outline.arguments),
            *(graph.roles[k] for k in variant.open),
            *(None for _ in saved),
        )
        numbers = [number for number, *_ in outline.arguments]
        weights = set(outline.weights)
        self.steady = tuple(k for k, number in enumerate(numbers) if number in weights)
        choices = variant.constants, variant.ties, self.steady
        self.text = repr((numbers, outline.steps, results, saved, choices))

    def declared_shapes(self, arrays: Sequence[Array]) -> list[tuple[int, ...]]:
        variant, count = self.variant, len(self.variant.graph.outline.arguments)
        positions = iter(range(sum(x.ndim for x in arrays)))
        shapes = [
            tuple(variant.constants.get(next(positions), -1) for _ in x.shape)
            for x in arrays[:count]
        ]
        is_fixed = not any(-1 in shape for shape in shapes) and "size" not in self.roles
        is_fixed = is_fixed and not variant.graph.is_late
        for position, x in enumerate(arrays[count:], count):
            is_size = self.roles[position : position + 1] == ("size",)
            shapes.append((-1, 0) if is_size else x.shape if is_fixed else (-1,) * x.ndim)
        return shapes

    def record(
        self, recorder: Recorder, values: list[SSAValue], arrays: Sequence[Array], forward: bool
    ) -> Sequence[SSAValue]:
        from oarlock._core.recording import Declared

        variant, graph = self.variant, self.variant.graph
        numbers = [*(x[0] for x in graph.outline.arguments), *(-1 - k for k in variant.open)]
        found, lines = dict(zip(numbers, values, strict=False)), iter(graph.lines)
        saved = dict(zip(self.saved, values[len(numbers) :], strict=True))

        def record_one(callee: Callee | Control, operands: Sequence[int], line: Line) -> Any:
            taken = [found[x] for x in operands if x in found]
            types = [Declared(dtype, (-1,) * rank) for dtype, rank in callee.results]
            if isinstance(callee, Control):
                bodies = [partial(record_all, body) for body in callee.bodies]
                if len(bodies) == 2:
                    return recorder.branch(taken[0], bodies, line)
                return recorder.loop(taken[0], taken[1:], bodies[0], line, types)
            slots = map(slot, range(len(taken)))
            given = [next(slots) if x in found else variant.scalar(-1 - x) for x in operands]
            call = Call(callee.call.name, tuple(callee.call.bound(given).items()))
            return recorder.call(call, taken, types, line)

        def record_all(body: Body, *taken: SSAValue) -> list[SSAValue]:
            found.update(zip(body.taken, taken, strict=True))
            for callee, operands, first in body.steps:
                results = record_one(callee, operands, line := next(lines))
                for x, (dtype, rank) in enumerate(callee.results, first):
                    found[x] = results[x - first]
                    if x in saved:
                        types = [Declared(dtype, (-1,) * rank)]
                        (found[x],) = recorder.call(REVALUED, [found[x], saved[x]], types, line)
            return [found[x] for x in body.given]

        if variant.ties:
            recorder.call(*variant.tying(values), [], graph.lines[0])
        return record_all(Body((), graph.outline.steps, tuple(self.results)))


@lru_cache(maxsize=256)
def _holder(owner: Hashable, outline: Outline) -> list[Graph]:
    return []


def graph_of(owner: Hashable, outline: Outline, *details: Any) -> Graph:
    """Each `owner` has its own, so that two models' sizes do not count as one that varies."""
    if not (holder := _holder(owner, outline)):
        holder.append(Graph(outline, *details))
    return holder[0]
