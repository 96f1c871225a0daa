"""Notes a branch or a loop as one step, which holds the steps of its bodies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import starmap
from operator import or_
from typing import Any, NamedTuple
from weakref import ref

from oarlock._core.lines import Line, user_line
from oarlock._eager.storage import Form, Storage, form_of
from oarlock._eager.tensor import Tensor
from oarlock._jit.aliases import TURN, Origin
from oarlock._jit.capture import Capture
from oarlock._jit.merging import Given, Pairing, Turn
from oarlock._jit.numbers import numeric
from oarlock._jit.outlines import Body, Control, Step
from oarlock._jit.pending import Scope, Uncapturable

_MOST_TRACES = 8  # of one loop
_Type = tuple[Form, bool]  # of a value, with whether it is active


class _Passed(NamedTuple):
    """What a `Given` refers to. The label is that of `aliases.py`."""

    value: int
    label: int | None
    origin: Origin

    def values(self) -> list[int]:
        return [self.value] if self.label is None else [self.value, self.label]


class _Effect(NamedTuple):
    """A region leaves this value in a tensor or a storage from outside."""

    target: Any
    value: int
    in_place: bool


@dataclass
class _Traced:
    """A body that has run, and been undone. Its `effects` are by the id of their target."""

    leaves: list[Any] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    taken: list[int] = field(default_factory=list)
    effects: dict[int, _Effect] = field(default_factory=dict)


class Regions:
    """The `Mode` of `to_static`."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture

    def given(self, x: Any, others: Sequence[Tensor] = ()) -> Given:
        capture = self.capture
        value = capture.operand(x)
        label = (None, Origin()) if x._is_number else capture.aliases.labelled(x, others)
        return Given(x, _Passed(value, *label))

    def _value(self, target: Any) -> int:
        capture = self.capture
        return capture.operand(target) if isinstance(target, Tensor) else capture.stopped(target)

    def _assign(self, target: Any, value: int, in_place: bool) -> None:
        capture = self.capture
        if isinstance(target, Tensor):
            capture.changing(target)
            target._origin, target._stop, target._edits = None, True, target._edits + 1
            if capture.is_active[value]:
                capture.route(target, value)
            target = target._storage
        if target.parent is None:
            capture.write(target, value, in_place)

    def _chosen(self, values: Iterator[int], model: Given, origin: Origin) -> Tensor:
        x = self.capture.tensor(next(values))
        if model.ref.label is not None:
            self.capture.aliases.choose(x, next(values), origin)
        return x

    def _trace(self, body: Callable[[_Traced], Sequence[Any]]) -> _Traced:
        capture, traced = self.capture, _Traced()
        scope = capture.scope = Scope(capture.scope)
        steps, lines = len(capture.steps), len(capture.lines)
        try:
            leaves = body(traced)
            tensors = [x for x in leaves if isinstance(x, Tensor)]
            traced.leaves = [self.given(x, tensors) if isinstance(x, Tensor) else x for x in leaves]
            traced.effects = {id(x.target): x for x in self._effects(scope)}
            traced.steps, traced.lines = capture.steps[steps:], capture.lines[lines:]
        finally:
            scope.undo()
            capture.scope = scope.outer or capture.top
            del capture.steps[steps:], capture.lines[lines:]
        return traced

    def _effects(self, scope: Scope) -> Iterator[_Effect]:
        for old in list(scope.tensors.values()):
            if (x := old.get()) is None or old.storage.root.scope is scope:
                continue
            is_written = x._edits != old.edits
            if x._storage is not old.storage or (x._stop != old.stop and not is_written):
                raise Uncapturable("it changes the shape, dtype or stop_gradient of a tensor")
            if is_written and x._base is None:
                yield _Effect(x, self._value(x), True)
        for get, _, clock in scope.roots.values():
            if (root := get()) is not None:
                yield _Effect(root, self._value(root), root.clock[1:] != clock)

    def branch(self, flag: Any, functions: Sequence[Callable[[], Any]], pair: Pairing) -> list[Any]:
        bodies = [self._trace(lambda _, run=run: run()) for run in functions]  # type: ignore[misc]
        pairs, targets = pair(*(body.leaves for body in bodies)), _targets(bodies)
        given = [
            [value for both in pairs for value in both[k].ref.values()]
            + [e.value if (e := body.effects.get(id(x))) else self._value(x) for x in targets]
            for k, body in enumerate(bodies)
        ]
        types = list(map(_joined, *map(self._types, given)))
        results = self._note(flag, [], bodies, given, types)
        chosen = [self._chosen(results, a, a.ref.origin | b.ref.origin) for a, b in pairs]
        self._apply(targets, results, bodies)
        return chosen

    def loop(self, flag: Any, carries: Sequence[Any], turn: Turn) -> list[Any]:
        """A turn is traced until it is known what it writes, resizes, and gives a gradient."""
        capture = self.capture
        first = [self.given(x, carries) for x in carries]
        starts = [capture.data(capture.aliases.first_turn()._storage)]
        starts += [value for x in first for value in x.ref.values()]
        types, written, count = self._types(starts), list[_Effect](), len(starts)
        roots: list[Any] = []

        def body(traced: _Traced) -> list[Any]:
            traced.taken = list(starmap(capture.new_value, types))
            values = iter(traced.taken)
            capture.scope.turn = counter = numeric(capture.tensor(next(values)))
            taken = [self._chosen(values, x, x.ref.origin) for x in first]
            roots[:] = [{ref(x._storage)} for x in taken]
            for effect, value in zip(written, values, strict=True):
                self._assign(effect.target, value, effect.in_place)
            again, following = turn(taken)
            return [again, counter + TURN, *following]

        for _ in range(_MOST_TRACES):
            traced = self._trace(body)
            again, *last = traced.leaves
            targets = _targets([traced])
            given = [value for x in last for value in x.ref.values()]
            given += [traced.effects[id(x)].value for x in targets]
            is_settled = list(map(id, targets)) == [id(effect.target) for effect in written]
            if not is_settled:
                written = [traced.effects[id(x)] for x in targets]
                starts[count:] = map(self._value, targets)
                types[count:] = self._types(starts[count:])
            wider = list(map(_joined, types, self._types(given)))
            if is_settled and wider == types:
                break
            types = wider
        else:
            raise Uncapturable("each turn writes to other tensors")
        origins = _origins(first, last[1:], roots)
        passed = frozenset().union(*(x.ref.origin.roots for x in last))
        if any(ref(x._storage.root if isinstance(x, Tensor) else x) in passed for x in targets):
            raise Uncapturable("it writes to a tensor that it also passes on")
        results = self._note(flag, starts, [traced], [[again.ref.value, *given]], types)
        next(results)
        chosen = [self._chosen(results, *pair) for pair in zip(first, origins, strict=True)]
        self._apply(targets, results, [traced])
        return chosen

    def _types(self, values: Sequence[int]) -> list[_Type]:
        return [(self.capture.forms[x], self.capture.is_active[x]) for x in values]

    def _apply(self, targets: list[Any], values: Iterable[int], bodies: Sequence[_Traced]) -> None:
        for x, value in zip(targets, values, strict=True):
            effects = (body.effects[id(x)] for body in bodies if id(x) in body.effects)
            self._assign(x, value, any(effect.in_place for effect in effects))

    def _note(
        self,
        flag: Tensor,
        starts: list[int],
        bodies: Sequence[_Traced],
        given: list[list[int]],
        types: list[_Type],
    ) -> Iterator[int]:
        capture = self.capture
        operands = capture.stopped(flag._storage), *starts
        control = Control(
            tuple(
                Body(tuple(body.taken), tuple(body.steps), tuple(values))
                for body, values in zip(bodies, given, strict=True)
            ),
            tuple((form.dtype, len(form.shape)) for form, _ in types),
        )
        capture.steps.append((control, operands, len(capture.forms)))
        capture.lines += [user_line(), *(line for body in bodies for line in body.lines)]
        return iter(list(starmap(capture.new_value, types)))


def _joined(first: _Type, second: _Type) -> _Type:
    (a, flows), (b, also_flows) = first, second
    if a.shape != b.shape or (b.gpu and not a.gpu):
        shape = tuple(m if m == n else -1 for m, n in zip(a.shape, b.shape, strict=True))
        a = form_of(a.dtype.storage, shape, a.gpu or b.gpu)
    return a, flows or also_flows


def _origins(first: Sequence[Given], last: Sequence[Given], taken: Sequence[Any]) -> list[Origin]:
    """Of a loop's results. One that a turn takes from another carry has that one's origin too."""
    origins = [a.ref.origin | b.ref.origin for a, b in zip(first, last, strict=True)]
    while True:
        pairs = list(zip(taken, origins, strict=True))
        wider = [reduce(or_, (y for root, y in pairs if root <= x.roots), x) for x in origins]
        if wider == origins:
            return origins
        origins = wider


def _targets(bodies: Sequence[_Traced]) -> list[Any]:
    """What the bodies write. A tensor also stands for its storage, if that is written with it."""
    written = {key: effect.target for body in bodies for key, effect in body.effects.items()}
    tensors = [x for x in written.values() if isinstance(x, Tensor)]
    covered = {
        id(x._storage)
        for x in tensors
        if all(id(x) in body.effects for body in bodies if id(x._storage) in body.effects)
    }
    return tensors + [x for k, x in written.items() if isinstance(x, Storage) and k not in covered]
