"""Runs calls at once, and tapes them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import error
from oarlock._core.operations import HOOKS, MODES, VIEWS
from oarlock._core.places import Place
from oarlock._core.state import process, thread
from oarlock._eager.layouts import layouts_of
from oarlock._eager.recipes import OneCall, Recipe, as_array
from oarlock._eager.storage import Form, Layout, Storage, View, form_of
from oarlock._eager.tape import ALWAYS_SAVED, Clock, Taped, sources_of
from oarlock._eager.tensor import Tensor, fresh
from oarlock.runtime.executable import Bound, Kept
from oarlock.runtime.gpu.arrays import Array, moved

_MOST_LAYOUTS = 64
_new = object.__new__


class Site:
    """A call on tensors of fixed forms, with all that can be worked out once.

    What varies from run to run are its tensors, and the numbers among the operands at `free`.
    It writes the operands at `writes`. The results of a call that `creates` are leaves.
    """

    def __init__(
        self,
        call: Call,
        operands: Sequence[Any],
        place: Place | None = None,
        writes: tuple[int, ...] = (),
        free: Collection[int] = (),
        creates: bool = False,
    ) -> None:
        if not all(isinstance(x, Tensor | Runtime) for x in operands):
            raise error(ValueError, call.name, "got a static Variable in dygraph mode")
        self.call, self.writes, self.creates = call, writes, creates
        # A `Form` stands for each tensor.
        self.operands: list[Any] = [
            x._storage.form if isinstance(x, Tensor) else x for x in operands
        ]
        self.constants = self.operands[1:]  # of a view
        forms = [x for x in self.operands if isinstance(x, Form)]
        self.places = [k for k, x in enumerate(self.operands) if isinstance(x, Form) or k in free]
        # As in Paddle, it runs on a GPU if any operand is there.
        self.gpu = next((form.gpu for form in forms if form.gpu), None) if forms else process.gpu
        self.gpu = self.gpu if place is None else place._gpu
        self.downloads = self.gpu is None and any(form.gpu for form in forms)
        roles = tuple(x.role if isinstance(x, Runtime) else None for x in operands)
        self.recipe = Recipe(OneCall(call, roles, writes), self.gpu)
        self._arrays: list[Any] = [
            as_array(x) if isinstance(x, Runtime) else None for x in operands
        ]
        self._steady = [self.places.index(k) for k in self.recipe.computation.steady]
        self._binding: Bound | None = None
        self._form: Form | None = None  # of its first result
        self._is_large: bool | None = None
        # Indexing by a tensor copies in Paddle too.
        self.is_view = call.name in VIEWS and self.places == [0]
        self._is_plain = not (self.is_view or writes)
        self._layouts: dict[tuple[int, ...], list[Layout] | None] = {}
        self.noted: Any = None  # for `to_static`

    def varying(self, operands: Sequence[Any]) -> list[Any]:
        return [x.value if type(x := operands[k]) is Runtime else x for k in self.places]

    def run(self, varying: list[Any]) -> list[Tensor]:
        if thread.capture is not None:
            return thread.capture.note(self, varying)
        return self.run_now(varying)

    def run_now(self, varying: list[Any]) -> list[Tensor]:
        if self.is_view and (views := self._views(varying[0])) is not None:
            return views
        if self.writes and not self._writes_in_place(varying):
            return self.run_and_store(varying)
        written = [varying[self.places.index(position)]._storage for position in self.writes]
        for storage in written:
            storage.unshare()
        arrays, flows = self._gather(varying)
        taped = flows and thread.grad_enabled and not self.creates
        # The gradient may read what the call overwrites.
        saved = [x.copy() if k in self.writes else x for k, x in enumerate(arrays)] if taped else []
        results = self.recipe.run(self._bound(arrays), arrays, self._kept(varying))
        for storage in written:
            storage.tick()
        tensors = list(map(fresh, results))
        if taped:
            self._tape(varying, saved, results, tensors)
        return tensors

    def run_one(self, varying: list[Any]) -> Tensor:
        """`run`, by a shorter way for the usual call."""
        binding = self._binding
        if binding is None or not self._is_plain or thread.capture is not None:
            return self.run(varying)[0]
        arrays, flows = self._gather(varying)
        results = self.recipe.run(binding, arrays, self._kept(varying) if self._steady else None)
        if (form := self._form) is None:
            tensor = fresh(results[0])
            self._form = None if binding.signature.late_results else tensor._storage.form
        else:  # `fresh`, without its calls
            tensor = _new(Tensor)
            tensor._storage = storage = _new(Storage)
            storage.array, storage.form, storage.clock = results[0], form, [0, 0, 0]
        if flows and thread.grad_enabled and not self.creates:
            self._tape(varying, arrays, results, [tensor])
        return tensor

    def _gather(self, varying: list[Any]) -> tuple[list[Array], bool]:
        """The arguments, and whether any wants a gradient."""
        arrays, flows = self._arrays.copy(), False
        for position, x in zip(self.places, varying):  # noqa: B905
            if arrays[position] is None:
                arrays[position] = x._storage.array
                if x._base is not None:
                    x._source()
                if not x._stop:
                    flows = True
            else:
                arrays[position] = np.array(x)
        return [moved(x, None) for x in arrays] if self.downloads else arrays, flows

    def _kept(self, varying: list[Any]) -> Kept | None:
        """A call's code serves many layers, so its weight keeps what the prologue made of it."""
        return varying[self._steady[0]]._storage.kept() if self._steady else None

    def _bound(self, arrays: Sequence[Array]) -> Bound:
        binding = self._binding or self.recipe.bind(arrays)
        if not binding.signature.guarded_values:
            self._binding = binding
        return binding

    def _tape(
        self, varying: list[Any], arrays: list[Array], results: list[Array], tensors: list[Tensor]
    ) -> None:
        sources: dict[int, Any] = {}
        clocks: list[Clock] = [None] * len(arrays)
        for position, x in zip(self.places, varying):  # noqa: B905
            if self._arrays[position] is None and position not in self.writes:
                clocks[position] = x._storage.clock
                if not x._stop and x._storage.form.is_inexact:
                    sources[position] = x._origin or x
        node = None
        for position, tensor in enumerate(tensors):
            if sources and tensor._storage.form.is_inexact:
                if node is None:
                    clocks += [x._storage.clock for x in tensors]
                    node = Taped(self.recipe, sources, arrays, results, clocks)
                tensor._origin, tensor._stop = (node, position), False
        if self._is_large is None:
            large = any(x.nbytes > ALWAYS_SAVED for x in (*arrays, *results))
            self._is_large = large and len(results) == 1 and not self.is_view
        if node and self._is_large:
            node.drop_unread()

    def _writes_in_place(self, varying: list[Any]) -> bool:
        """Kernels may write an array of its own, which no other operand lies in."""
        tensors = [x for x in varying if isinstance(x, Tensor)]
        clocks = [id(x._storage.clock) for x in tensors]
        written = [varying[self.places.index(position)]._storage for position in self.writes]
        is_shared = len(set(clocks)) < len(clocks)
        return all(
            x.is_dense
            and not x.root.borrowers
            and x.form.gpu is self.gpu
            and (x.parent is None or self.gpu is None)
            and not (is_shared and clocks.count(id(x.clock)) > 1)
            for x in written
        )

    def with_values(self, varying: list[Any]) -> list[Any]:
        operands = list(self.operands)
        for position, x in zip(self.places, varying, strict=True):
            operands[position] = x if isinstance(x, Tensor) else Runtime("number", x)
        return operands

    def run_and_store(self, varying: list[Any]) -> list[Tensor]:
        operands = self.with_values(varying)
        results = run_call(self.call, operands, None)
        for position in self.writes:
            operands[position]._require_like(results[0], self.call.name)
            operands[position]._store(results.pop(0))
        return results

    def compute(self, array: Array) -> list[Array]:
        """The elements of the views of an array."""
        arrays = [array, *self._arrays[1:]]
        return self.recipe.run(self._bound(arrays), arrays)

    def layouts(self, storage: Storage, forms: Sequence[Form] | None = None) -> list[Layout] | None:
        """Those of its results, which have these `forms`, if they are views of the storage."""
        strides = storage.strides
        if strides not in self._layouts:
            if forms is None:
                types = self._bound([storage.form.hollow, *self._arrays[1:]]).result_types
                forms = [form_of(dtype, shape, self.gpu) for shape, dtype in types]
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            arguments = self.call.bound([self.operands[0], *(x.value for x in self.constants)])
            self._layouts[strides] = layouts_of(self.call.name, arguments, strides, forms)
        return self._layouts[strides]

    def link(self, x: Tensor, layouts: Sequence[Layout]) -> list[Tensor]:
        """Views of `x`, which are not on the tape yet."""
        return self.over(x, [View(x._storage, self, *pair) for pair in enumerate(layouts)])

    @staticmethod
    def over(x: Tensor, storages: Sequence[View]) -> list[Tensor]:
        views = list(map(Tensor._over, storages))
        if x.stop_gradient or thread.grad_enabled:
            base = x if x._base is None else x._base
            for view in views:
                view._base, view._edits = base, base._edits
        return views

    def _views(self, x: Tensor) -> list[Tensor] | None:
        if (layouts := self.layouts(x._storage)) is None:
            return None
        views = self.link(x, layouts)
        if not x._stop and thread.grad_enabled and x._storage.form.is_inexact:
            arrays = [x._storage.form.hollow, *self._arrays[1:]]
            results: list[Array] = [layout.form.hollow for layout in layouts]
            clocks: list[Clock] = [None] * (len(arrays) + len(results))
            node = Taped(self.recipe, sources_of([x]), arrays, results, clocks)
            for position, view in enumerate(views):
                view._origin, view._stop = (node, position), False
        return views


def run_call(call: Call, operands: list[Any], place: Place | None) -> list[Tensor]:
    site = Site(call, operands, place)
    return site.run(site.varying(operands))


MODES[True], HOOKS["site"] = run_call, Site
