"""One Program with one list of fetches, ready to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oarlock._core import randomness
from oarlock._core.lines import error
from oarlock._core.operations import TABLE
from oarlock._static.feeding import fed_array, misfit
from oarlock._static.graph import Node, Region, Step, by_region, nested, steps_behind
from oarlock._static.scope import Scope
from oarlock.compiler.cache import Variants
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import user_error
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.executable import Kept
from oarlock.runtime.gpu.arrays import Array, moved
from oarlock.runtime.gpu.devices import Device

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

# The one state that all scopes share.
RANDOM_STATE = Node("state", "random_state", DType.INT64, (2,))


class _Nothing:
    def read(self, gpu: Device | None) -> Array:
        return moved(np.zeros(1, np.int64), gpu)


# Each call of a user's function writes this, so that it happens, and in its turn.
EFFECTS = Node("state", "effects", DType.INT64, (1,), outside=_Nothing())


class _Placed(NamedTuple):
    variants: Variants
    constants: list[Array]


class Plan:
    """State that is read is an argument, and is updated in place. Other state is a result."""

    def __init__(self, fetches: Sequence[Node], updates: Mapping[Node, Node]) -> None:
        self.fetches, ends = fetches, [*fetches, *updates.values()]
        self.steps = nested(steps_behind(ends))
        used = dict.fromkeys([*(x for step in self.steps for x in step.operands), *ends])
        self.feeds, self.states, self.constants = (
            [node for node in used if node.kind == kind] for kind in ("feed", "state", "constant")
        )
        self.arguments = [*self.feeds, *self.states, *self.constants]
        self.updates = {state: value for state, value in updates.items() if state in used}
        self.created = {state: value for state, value in updates.items() if state not in used}
        self._placed: dict[Device | None, _Placed] = {}
        scoped = [x for x in self.states if x is not RANDOM_STATE and x.outside is None]
        self._written = [x.name for x in scoped if x in updates]
        self._weights = [x for x in scoped if x not in updates]
        steady = {*self._weights, *self.constants}
        self._steady = [k for k, x in enumerate(self.arguments) if x in steady]
        self._kept: tuple[list[int], Kept] = [], {}  # with the weights' versions

    def _key(self) -> str:
        """All that the code depends on. Names and lines are not part of it."""
        regions = {x: k for k, x in enumerate(x for step in self.steps for x in step.regions)}
        made = [x for step in self.steps for x in step.results]
        made += [x for region in regions for x in region.arguments]
        number = {node: position for position, node in enumerate([*self.arguments, *made])}
        steps = [
            (s.call, s.groups, [number[x] for x in s.operands], s.region and regions[s.region])
            for s in self.steps
        ]
        ends = [self.fetches, self.created.values(), self.updates, self.updates.values()]
        types = [(node.dtype, node.shape) for node in self.arguments]
        return repr((types, self._steady, steps, [[number[x] for x in nodes] for nodes in ends]))

    def record(self, examples: Sequence[Array | None]) -> ModuleOp:
        from oarlock._core.recording import Recorder

        recorder = Recorder()
        values = {
            node: recorder.argument(node.dtype, node.shape, example, name=node.name)
            for node, example in zip(self.arguments, examples, strict=True)
        }
        inside = by_region(self.steps)

        def record_all(region: Region | None, ends: Sequence[Node], *taken: Any) -> list[Any]:
            values.update(zip(region.arguments if region else (), taken, strict=True))
            for step in inside[region]:
                values.update(zip(step.results, record_one(step), strict=True))
            return [values[x] for x in ends]

        def record_one(step: Step) -> Sequence[Any]:
            if step.regions:
                outer, parts = step.parts()
                flag, *carries = (values[x] for x in outer)
                bodies = [partial(record_all, *part) for part in parts]
                if len(bodies) == 2:
                    return recorder.branch(flag, bodies, step.line)
                return recorder.loop(flag, carries, bodies[0], step.line, step.results)
            if step.call is None:
                groups = [[values[x] for x in group] for group in step.grouped()]
                return recorder.gradient(groups, step.line)
            return recorder.call(
                step.call, [values[x] for x in step.operands], step.results, step.line
            )

        record_all(None, [])
        for state, value in self.updates.items():
            recorder.update(values[state], values[value])
        results = [values[x] for x in (*self.fetches, *self.created.values())]
        return recorder.module(results, self._steady)

    def step_at(self, position: int) -> Step:
        """Where a check fails. After the steps come the updates, and each has a step's value."""
        return [*self.steps, *(x.step or self.steps[-1] for x in self.updates.values())][position]

    def fed(self, feed: Mapping[str, Any]) -> list[Array]:
        """The feeds, checked against their declarations."""
        return [fed_array(node, feed) for node in self.feeds]

    def gather(
        self, feed: Mapping[str, Any], scope: Scope, gpu: Device | None = None
    ) -> list[Array]:
        """The arguments. State and constants move to the device, and stay there."""
        fed = [x if gpu or type(x) is np.ndarray else np.asarray(x) for x in self.fed(feed)]
        return [*fed, *[_stored(x, scope, gpu) for x in self.states], *self.on(gpu).constants]

    def on(self, gpu: Device | None) -> _Placed:
        if (placed := self._placed.get(gpu)) is None:
            constants = [moved(x.array, gpu) for x in self.constants if x.array is not None]
            variants = Variants("program", self._key(), self.record, TABLE, gpu)
            placed = self._placed.setdefault(gpu, _Placed(variants, constants))
        return placed

    def _kept_for(self, scope: Scope) -> Kept:
        entries = [scope._entries.get(x.name) for x in self._weights]
        versions, (seen, kept) = [x._version if x else 0 for x in entries], self._kept
        if versions != seen:
            self._kept = versions, (kept := {})
        return kept

    def run(self, feed: Mapping[str, Any], scope: Scope, gpu: Device | None) -> list[Array]:
        kept, arrays = self._kept_for(scope), self.gather(feed, scope, gpu)
        try:
            results = self.on(gpu).variants.bind(arrays).run(arrays, kept)
        except FailedCheck as failure:
            step = self.step_at(failure.call)
            raise user_error(failure.kind, str(step.line), step.name, str(failure)) from None
        except MemoryError as failure:
            raise error(MemoryError, "run", str(failure)) from None
        finally:
            for name in self._written:
                scope._entries[name]._changed()
        for state in reversed(self.created):
            scope.var(state.name)._array = results.pop()
        return results


def _stored(node: Node, scope: Scope, gpu: Device | None) -> Array:
    if node is RANDOM_STATE:
        return randomness.STATE
    if node.outside is not None:
        return node.outside.read(gpu)
    array = scope._value(node.name, "run")
    if array.shape != node.shape or array.dtype != node.dtype.storage:
        raise misfit("stored variable", node, array)
    scope._entries[node.name]._held = array = moved(array, gpu)
    return array
