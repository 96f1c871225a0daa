"""What stands for a tensor's elements until the noted calls run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import ref

from oarlock._core.lines import error, is_ours, user_line
from oarlock._core.views import Hop
from oarlock._eager.storage import Form, Storage, View, form_of
from oarlock.runtime.gpu.arrays import Array

if TYPE_CHECKING:
    from oarlock._jit.capture import Capture


class Uncapturable(BaseException):
    """A branch or a loop cannot be a region. No `except Exception` of the user's may stop this.

    What is `tolerated` only warns, even under `full_graph`.
    """

    def __init__(self, reason: str, tolerated: bool = False) -> None:
        self.reason, self.tolerated, self.line = reason, tolerated, user_line()


class RootBefore(NamedTuple):
    """A storage as it was before a region first wrote it. `get` is a weak reference."""

    get: Callable[[], Any]
    value: int
    clock: list[int]


class TensorBefore(NamedTuple):
    """A tensor as it was before a region first changed it. `get` is a weak reference."""

    get: Callable[[], Any]
    storage: Storage
    origin: Any
    stop: bool
    base: Any
    edits: int


class Scope:
    """The calls at the top of a trace, or those of one region."""

    is_open = True

    def __init__(self, outer: Scope | None = None) -> None:
        self.outer = outer
        self.turn: Any = outer.turn if outer else None  # see `aliases.py`
        # What the region changed of the outside, by id. A dead object's id may be used again.
        self.roots: dict[int, RootBefore] = {}
        self.tensors: dict[int, TensorBefore] = {}

    def remember_root(self, root: Pending) -> None:
        if (known := self.roots.get(id(root))) is None or known.get() is not root:
            self.roots[id(root)] = RootBefore(ref(root), root.value, root.clock[1:])

    def remember_tensor(self, x: Any) -> None:
        if (known := self.tensors.get(id(x))) is None or known.get() is not x:
            state = x._storage, x._origin, x._stop, x._base, x._edits
            self.tensors[id(x)] = TensorBefore(ref(x), *state)

    def undo(self) -> None:
        for get, *state in self.tensors.values():
            if (x := get()) is not None:
                x._storage, x._origin, x._stop, x._base, x._edits = state
        for get, value, clock in self.roots.values():
            if (root := get()) is not None:
                root.value, root.clock[1:] = value, clock
                root.tick()
        self.is_open, self.turn = False, None
        self.tensors.clear()


def _shape_in_a_region(form: Form) -> tuple[int, ...]:
    """Oarlock's own functions take a -1, as they do in a Program."""
    if not is_ours(sys._getframe(3)):
        raise Uncapturable("it needs a size that depends on data")
    return form.shape


class Pending(Storage):
    """It becomes a plain `Storage` when its `value` is computed.

    A plain one that is written becomes pending, and keeps its array as `old`.
    """

    scope: Scope
    old: Array | None = None
    choice: Any = None  # see `aliases.py`

    def __init__(self, form: Form, value: int, capture: Capture) -> None:
        self.form, self.clock = form, [0, 0, 0]
        self.value, self.scope, self.capture = value, capture.scope, capture

    @property
    def array(self) -> Array:  # type: ignore[override]
        self.require()
        self.capture.split()
        return self.array

    def is_at_hand(self) -> bool:
        return self.capture.scope is self.capture.top

    def late_shape(self) -> tuple[int, ...]:
        return self.array.shape if self.is_at_hand() else _shape_in_a_region(self.form)

    def require(self) -> None:
        if not self.scope.is_open:
            text = "this tensor was never computed: its call failed, or it is from inside a branch"
            raise error(RuntimeError, "to_static", text)

    def settle(self, array: Array) -> None:
        form, clock = self.form, self.clock
        self.__class__ = Storage  # type: ignore[assignment]
        form = form_of(array.dtype, array.shape, form.gpu) if form.is_late else form
        self.__dict__ = {"array": array, "form": form, "clock": clock, "is_lent": True}


class LooseView(View):
    """A view whose place depends on data. It lives inside one region.

    Without strides, nobody can tell if a reshape of it is a view. Such a one has no `hop`.
    """

    is_dense, site = False, None

    def __init__(self, parent: Storage, hop: Hop | None, form: Form) -> None:
        self.parent, self._hop, self.form = parent, hop, form
        self._root, self.clock = parent.root, parent.clock

    @property
    def hops(self) -> list[Hop]:
        if self._hop is None:
            raise Uncapturable("it writes to a tensor that it has sliced by a tensor and reshaped")
        return [self._hop]

    @property
    def array(self) -> Array:  # type: ignore[override]
        raise Uncapturable("it needs the elements of a tensor")

    @property
    def strides(self) -> tuple[int, ...]:
        raise Uncapturable("it needs strides that depend on data")

    def is_at_hand(self) -> bool:
        return False

    def late_shape(self) -> tuple[int, ...]:
        return _shape_in_a_region(self.form)


def is_pending(storage: Storage) -> bool:
    return type(storage.root) is Pending or type(storage) is LooseView
