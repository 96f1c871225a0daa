"""Puts the calls that ran together on the tape, as one node."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from oarlock._core.calls import Runtime
from oarlock._core.places import place_of
from oarlock._core.state import thread
from oarlock._eager.autograd import enable_grad, nodes_behind
from oarlock._eager.dispatch import run_call
from oarlock._eager.storage import times
from oarlock._eager.tape import Passage, Taped
from oarlock._eager.tensor import Tensor, fresh
from oarlock._jit.graphs import Variant
from oarlock._jit.outlines import Body, Callee, Control
from oarlock._jit.pending import Scope
from oarlock.runtime.gpu.arrays import Array


class Noted(Passage):
    """The origin of one noted result. Once that is computed, it leads to the `Whole`."""

    time, _back = 0, None
    whole: Whole | None = None

    def __init__(self, value: int, scope: Scope) -> None:
        self.value, self.scope, self.sources = value, scope, {}

    def expose(self) -> None:
        if self.whole is not None and self.value in self.whole.variant.graph.inner:
            self.whole.unfold()


class Whole(Taped):
    """Its results are the `notes`. It keeps the arrays that it saw, so it checks no versions."""

    def __init__(
        self,
        variant: Variant,
        sources: dict[int, Any],
        arrays: list[Array],
        scalars: list[Any],
        notes: list[Noted],
    ) -> None:
        self.time, self.recipe, self.sources = next(times), variant.backward, sources
        self.saved = [*arrays, *(None for _ in notes)]
        self.clocks, self.count = [None] * len(self.saved), len(arrays)
        self.variant, self._scalars = variant, scalars
        self._notes = list(map(weakref.ref, notes))
        self._latest = self._spent = 0  # sets of values, as bits
        for position, note in enumerate(notes):
            note.sources, note.time, note.whole = {0: (self, position)}, next(times), self

    def backward(self, seeds: dict[int, Tensor], wanted: tuple[int, ...]) -> Sequence[Any]:
        """As in eager mode, an argument that these results do not depend on gets None."""
        graph = self.variant.graph
        self._latest = reduce(or_, (graph.reaches[k] for k in seeds))
        reached = tuple([k for k in wanted if self._latest >> graph.outline.arguments[k][0] & 1])
        for position, seed in seeds.items() if self.saved else ():
            self.saved[self.count + position] = seed._storage.form.hollow  # type: ignore[index]
        found = dict(zip(reached, super().backward(seeds, reached) if reached else (), strict=True))
        return list(map(found.get, wanted))

    def release(self) -> None:
        """A result that shares no call with those that were walked can still be walked."""
        graph = self.variant.graph
        self._spent |= self._latest & ~sum(1 << graph.outline.arguments[k][0] for k in self.sources)
        pairs = zip(self._notes, graph.reaches, strict=True)
        if all(get() is None or reach & self._spent for get, reach in pairs):
            self.saved = None

    def unfold(self) -> None:
        """Gives way to a node for each call, as the gradient of a value in between is wanted."""
        if self.saved is None:
            return
        notes = [note for get in self._notes if (note := get()) is not None]
        outer, thread.capture = thread.capture, None
        try:
            with enable_grad():
                self._replay(self.saved, notes)
        finally:
            thread.capture = outer
        nodes = nodes_behind(notes, since=self.time)
        for position, node in enumerate(nodes):
            node.time = self.time + (position + 1) / (len(nodes) + 1)

    def _replay(self, arrays: list[Array], notes: list[Noted]) -> None:
        graph, waiting = self.variant.graph, {note.value: note for note in notes}
        values: dict[int, Any] = {
            -1 - k: Runtime(role, self._scalars[k]) for k, role in graph.roles.items()
        }

        def define(number: int, x: Tensor) -> None:
            values[number] = x
            if (note := waiting.get(number)) is not None:
                note.sources = {0: x._origin} if x._origin else {}
                note.time, note.whole = next(times), None
                x._origin, x._stop = (note, 0), False

        for position, (number, *_) in enumerate(graph.outline.arguments):
            values[number] = x = fresh(arrays[position])
            if position in self.sources:
                x._origin, x._stop = (Passage(self.sources[position]), 0), False

        def run(body: Body, taken: Sequence[Tensor] = ()) -> list[Tensor]:
            values.update(zip(body.taken, taken, strict=True))
            for callee, operands, first in body.steps:
                for number, x in enumerate(results(callee, [values[x] for x in operands]), first):
                    define(number, x)
            return [values[x] for x in body.given]

        def results(callee: Callee | Control, given: list[Any]) -> list[Tensor]:
            if isinstance(callee, Callee):
                stops, place = callee.call.name == "detach", place_of(graph.outline.gpu)
                return [given[0].detach()] if stops else run_call(callee.call, given, place)
            if len(callee.bodies) == 2:
                return [x.clone() for x in run(callee.bodies[not given[0]])]
            while given[0]:
                given = run(callee.bodies[0], given[1:])
            return [x.clone() for x in given[1:]]

        run(Body((), graph.outline.steps, ()))
