"""Notes the calls that a function makes, and runs them together when their results are needed.

A tensor has elements, which are its storage's, and a route for its gradient, which is its origin.
Eager code keeps both up to date as it always does, and this file only turns them into values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import ref

import numpy as np

from oarlock._core import flags, randomness
from oarlock._core.calls import Call, Runtime, Slot, slot
from oarlock._core.lines import Line, error, user_line
from oarlock._core.places import place_of
from oarlock._core.state import thread
from oarlock._core.views import MAY_COPY, Hop, apply, followed
from oarlock._eager.dispatch import Site
from oarlock._eager.storage import Form, Storage
from oarlock._eager.tensor import Tensor, fresh
from oarlock._jit.aliases import Aliases
from oarlock._jit.breaks import Breaks
from oarlock._jit.graphs import REVALUED, graph_of
from oarlock._jit.kinds import Kind, SiteFacts, kind_alike
from oarlock._jit.outlines import Outline, Step, name_of, walk
from oarlock._jit.pending import LooseView, Pending, Scope, Uncapturable, is_pending
from oarlock._jit.taping import Noted, Whole
from oarlock._jit.weights import kept_for
from oarlock.compiler import cache, dumps, profiling
from oarlock.dialects.errors import user_error
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.gpu.arrays import Array, moved
from oarlock.runtime.gpu.devices import Device

_DETACH = Call("detach", (("x", slot(0)),))
_new = object.__new__


class Capture:
    """Values are numbered. An active one may pass a gradient on."""

    is_catching = False  # inside a `try`

    def __init__(self, owner: Hashable, breaks: Breaks, inputs: Sequence[Tensor]) -> None:
        self._owner, self.breaks = owner, breaks
        self._inputs = [x._storage.root for x in inputs]
        self._wants_lines = bool(dumps.wanted() or cache.checks_finite or profiling.current)
        self._start()

    def _start(self) -> None:
        self.top = self.scope = Scope()
        self.gpu: Device | None = None
        self.forms: list[Form] = []
        self.is_active: list[bool] = []
        self.steps: list[Step] = []
        self.lines: list[Line] = []
        self.aliases = Aliases(self)
        self._scalars: list[Any] = []
        self._storages: list[Callable[[], Any]] = []  # weak, so that what is dropped is not stored
        self._notes: list[Callable[[], Any]] = []
        # For each argument: its value, its array, and where its gradient goes, if anywhere.
        self._arguments: dict[tuple[int, Any], tuple[int, Array, Any]] = {}
        self._weights: dict[int, tuple[Storage, int]] = {}  # by value, with the last write's time
        self._generator: Tensor | None = None

    # From tensors to values, and back

    def new_value(self, form: Form, is_active: bool) -> int:
        self.forms.append(form)
        self.is_active.append(is_active and form.is_inexact)
        return len(self.forms) - 1

    def _step(self, kind: Kind, operands: Sequence[int], is_active: bool) -> int:
        """The number of its first result."""
        first = len(self.forms)
        self.steps.append((kind.callee, tuple(operands), first))
        self.lines.append(user_line() if kind.may_fail or self._wants_lines else kind.line)
        self.forms += kind.forms
        for form in kind.forms:
            self.is_active.append(is_active and form.is_inexact)
        return first

    def _argument(self, array: Array, form: Form, source: Any) -> int:
        key = id(array), source if type(source) is tuple else id(source)
        if (found := self._arguments.get(key)) is None:
            found = self._arguments[key] = self.new_value(form, source is not None), array, source
        return found[0]

    def _is_outside(self, storage: Storage) -> bool:
        """Whether its elements are best passed as an argument."""
        return type(storage) is Storage or not (_is_noted(storage) or is_pending(storage))

    def data(self, storage: Any) -> int:
        if type(storage) is Pending:
            storage.require()
            return storage.value
        if self._is_outside(storage):
            return self._argument(_lent(storage), storage.form, None)
        if not _is_noted(storage):
            twin = followed(Tensor._over(storage.parent), storage.hops)
            storage.noted = self.scope, storage.clock[0], self.data(twin._storage)
        return storage.noted[2]

    def stopped(self, storage: Storage) -> int:
        value = self.data(storage)
        if not self.is_active[value]:
            return value
        return self._step(kind_alike(_DETACH, self.forms[value]), [value], False)

    def operand(self, x: Tensor, taped: bool = True) -> int:
        """A value with its elements and, if it is `taped`, its gradient."""
        storage = x._storage
        if x._base is not None and taped:
            x._source()
        if x._stop or not taped or not storage.form.is_inexact:
            if x.persistable and type(storage) is Storage and not storage.borrowers:
                self._weights[self.data(storage)] = storage, storage.clock[0]
            return self.stopped(storage)
        source: Any = x._origin or x
        if source is not x and type(note := source[0]) is Noted and note.scope.is_open:
            route = note.value
        elif self._is_outside(storage):
            return self._argument(_lent(storage), storage.form, source)
        else:
            route = self._argument(storage.form.hollow, storage.form, source)
        if route == (data := self.data(storage)):
            return route
        return self._step(kind_alike(REVALUED, storage.form), [route, data], True)

    def tensor(self, value: int) -> Tensor:
        x = _new(Tensor)
        x._storage = storage = Pending(self.forms[value], value, self)
        self._storages.append(ref(storage))
        if self.is_active[value]:
            self.route(x, value)
        return x

    def route(self, x: Tensor, value: int) -> None:
        note = Noted(value, self.scope)
        self._notes.append(ref(note))
        x._origin, x._stop = (note, 0), False

    def scope_of(self, root: Storage) -> Scope:
        """Where it was made."""
        return root.scope if root.scope is not None and root.scope.is_open else self.top

    # What eager code calls

    def note(self, site: Site, varying: list[Any]) -> list[Tensor]:
        """In place of `site.run`."""
        if (facts := site.noted) is None:
            facts = site.noted = SiteFacts(site)
        if facts.is_unusual and (results := self._unusual(site, facts, varying)) is not None:
            return results
        kind = facts.kind
        assert kind is not None
        if kind.may_fail and self.is_catching and self.scope is self.top:
            with self.paused("it may fail"):
                return site.run(varying)
        if site.gpu is not None and site.gpu is not self.gpu:
            if self.gpu is not None:
                self.split("it uses two GPUs")
            self.gpu = site.gpu
        given = site.operands.copy()
        for position, x in zip(site.places, varying):  # noqa: B905
            given[position] = x
        for position in site.writes:
            self.aliases.settle(given[position]._storage)
        taped = thread.grad_enabled and not site.creates
        operands, is_active = [], False
        for position, (x, role) in enumerate(zip(given, kind.callee.roles)):  # noqa: B905
            if role is None:
                operands.append(value := self.operand(x, taped and position not in site.writes))
                is_active = is_active or self.is_active[value]
            else:
                self._scalars.append(x.value if type(x) is Runtime else x)
                operands.append(-len(self._scalars))
        first = self._step(kind, operands, is_active)
        if facts.may_alias and (views := self._views(site, given, operands, kind.forms)):
            for value, view in enumerate(views, first):
                view._storage.noted = self.scope, view._storage.clock[0], value
                if self.is_active[value]:
                    self.route(view, value)
            return views
        for value, position in enumerate(site.writes, first):
            given[position]._require_like(result := self.tensor(value), site.call.name)
            given[position]._store(result)
        return list(map(self.tensor, range(first + len(site.writes), first + len(kind.forms))))

    def _unusual(self, site: Site, facts: SiteFacts, varying: list[Any]) -> list[Tensor] | None:
        """The results of a call that is not simply noted."""
        if facts.is_late and self.scope is self.top:
            self.split()
            for storage in (x._storage for x in varying if isinstance(x, Tensor)):
                if type(storage) is Pending:
                    storage.require()
            operands, place = site.with_values(varying), place_of(site.gpu)
            sized = Site(site.call, operands, place, site.writes, site.places, site.creates)
            return sized.run(varying)
        if facts.kind is None or site.downloads:
            with self.paused(f"{site.call.name} needs the elements of a tensor"):
                return site.run(varying)
        if facts.is_late or not facts.is_small:
            return None
        # Arithmetic on shapes runs at once, as its results are soon wanted as sizes.
        tensors = [x for x in varying if isinstance(x, Tensor)]
        if facts.measures:
            results = list(map(fresh, site.compute(tensors[0]._storage.form.hollow)))
        elif any(x._storage.root.holds_sizes for x in tensors) and all(map(_is_constant, tensors)):
            results = site.run_now(varying)
        else:
            return None
        for x in results:
            if x._storage.parent is None:
                x._storage.holds_sizes, x._storage.scope = True, self.scope
        return results

    def _views(
        self, site: Site, given: list[Any], operands: list[int], forms: list[Form]
    ) -> list[Tensor]:
        """None if the call copies."""
        x, storage = given[0], given[0]._storage
        if site.is_view and not storage.form.is_late and type(storage) is not LooseView:
            views = site.link(x, site.layouts(storage, forms) or [])
            self.aliases.follow([view._storage for view in views])
            return views
        index = dict(site.call.arguments)["index"] if site.call.name == "getitem" else ()
        picks = [given[item.position] for item in index if type(item) is Slot]
        is_copy = any(isinstance(item, Tensor) and not item._is_number for item in picks)
        if is_copy or self.scope is self.top or any(type(item) is bool for item in index):
            return []
        # The view stays where it is if its bounds are written later.
        pairs = zip(given[1:], operands[1:], strict=True)
        rest = [self.tensor(k) if isinstance(item, Tensor) else item for item, k in pairs]
        may_copy = site.call.name in MAY_COPY - {"squeeze", "unsqueeze"} and not storage.is_dense
        hops = (None if may_copy else Hop(site.call, rest, k) for k in range(len(forms)))
        return site.over(x, list(map(LooseView, [storage] * len(forms), hops, forms)))

    def before_write(self, x: Tensor, result: Tensor) -> None:
        old, new = x._storage.form, result._storage.form
        if (old.is_late or new.is_late) and (self.scope is self.top or old is not new):
            self.split("it writes a tensor whose size depends on data")
        self.aliases.settle(x._storage)
        self.changing(x)

    def write(self, root: Any, value: int, in_place: bool) -> None:
        if type(root) is not Pending:
            old, before, scope = root.array, self.data(root), self.scope_of(root)
            del root.array
            root.__class__ = Pending
            root.old, root.value, root.scope, root.capture = old, before, scope, self
            self._storages.append(ref(root))
        root.require()
        if root.scope is not self.scope:
            self.scope.remember_root(root)
        root.value = value
        root.tick(in_place)

    def changing(self, x: Tensor) -> None:
        """Comes before a change to a tensor, which a region has to undo."""
        if self.scope is not self.top:
            self.scope.remember_tensor(x)

    def random_key(self) -> Tensor | None:
        """Once a region draws numbers, only the run can tell how many calls there have been."""
        if self._generator is None:
            if self.scope is self.top:
                return None
            self._generator = fresh(moved(randomness.STATE.copy(), self.gpu))
        key = self._generator.clone()
        self._generator._store(apply("next_key", key=key))
        return key

    def reading(self, x: Tensor) -> None:
        """Python is about to get the elements."""
        if is_pending(x._storage) or x._storage.root in self._inputs:
            self.breaks.reading(x, self.scope is not self.top)

    @contextmanager
    def paused(self, reason: str) -> Iterator[None]:
        self.split(reason)
        convert, thread.capture, thread.convert = thread.convert, None, None
        try:
            yield
        finally:
            thread.capture, thread.convert = self, convert

    # Running

    def split(self, reason: str = "it needs the elements of a tensor") -> None:
        """Runs what has been noted."""
        if self.scope is not self.top:
            raise Uncapturable(reason)
        storages = [x for get in self._storages if (x := get()) is not None and x.scope.is_open]
        generator = self._generator
        try:
            self._run(storages)
        finally:
            self.top.is_open = False
            for storage in storages:
                if type(storage) is Pending and storage.old is not None:  # the run has failed
                    storage.settle(storage.old)
            self._start()
        if generator is not None:
            randomness.STATE[:] = np.asarray(generator._storage.array)

    def _run(self, storages: list[Pending]) -> None:
        notes = [x for get in self._notes if (x := get()) is not None and x.scope.is_open]
        if not storages and not notes:
            return
        choices = self.aliases.undecided()
        wanted = (*[x.value for x in storages], *[choice.label for _, choice in choices])
        # One that this call writes, as a running mean, is no weight.
        weights = {k: x for k, x in self._weights.items() if type(x[0]) is Storage}
        given, forms = list(self._arguments.values()), self.forms
        types = [(k, forms[k].dtype, len(forms[k].shape), x is not None) for k, _, x in given]
        ends = tuple([note.value for note in notes])
        outline = Outline(tuple(types), tuple(self.steps), wanted, ends, tuple(weights), self.gpu)
        owner = self._owner, self._wants_lines
        graph = graph_of(owner, outline, forms, self.is_active, self.lines)
        arrays = [x if self.gpu or type(x) is np.ndarray else moved(x, None) for _, x, _ in given]
        variant = graph.variant([x.shape for x in arrays], self._scalars)
        arrays += variant.arrays(self._scalars)
        kept = kept_for(variant, list(weights.values())) if weights else None
        try:
            results = variant.forward.bind(arrays).run(arrays, kept) if graph.results else []
        except FailedCheck as failure:
            step = failure.call - bool(variant.ties)  # a call of their own makes those
            line, callee = str(self.lines[step]), name_of(list(walk(self.steps))[step])
            raise user_error(failure.kind, line, callee, str(failure)) from None
        except MemoryError as failure:
            raise error(MemoryError, "to_static", str(failure)) from None
        if flags.values["FLAGS_check_nan_inf"]:
            flags.check_finite("to_static", results[: len(storages)])
        for storage, array in zip(storages, results):  # noqa: B905
            storage.settle(moved(array, storage.form.gpu) if self.gpu else array)
        self.aliases.decide(choices, results[len(storages) :])
        if notes:
            computed = dict(zip(graph.results, results, strict=True))
            sources = {k: source for k, (_, _, source) in enumerate(given) if source is not None}
            arrays += [computed[value] for value in graph.saved]
            Whole(variant, sources, arrays, self._scalars, notes)


def _lent(storage: Storage) -> Array:
    """The elements, which stay as they are until the calls and their gradient have run."""
    if storage.root.borrowers:
        return storage.array.copy()
    storage.root.is_lent = True
    return storage.array


def _is_noted(view: Storage) -> bool:
    return view.noted is not None and view.noted[0].is_open and view.noted[1] == view.clock[0]


def _is_constant(x: Tensor) -> bool:
    return not is_pending(x._storage) and x.stop_gradient
