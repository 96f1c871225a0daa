"""A branch or a loop may pass on a tensor from before it, or one twice. Only the run can tell.

So a region gives a label with each tensor, and equal labels mean the same memory. The noted calls
run before any such tensor is written, and it then becomes a view of what its label names.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import proxy, ref

import numpy as np

from oarlock._core.lines import error
from oarlock._eager.storage import Layout, Storage, View
from oarlock._eager.tensor import Tensor
from oarlock._jit.pending import LooseView, Pending, Uncapturable
from oarlock._ops import creation
from oarlock.runtime.gpu.arrays import Array

if TYPE_CHECKING:
    from oarlock._jit.capture import Capture

Roots = frozenset[Callable[[], Any]]  # weak references to storages
# What a turn makes has a label of its own: that of the call, plus a multiple of this.
TURN = 1 << 20


class Origin(NamedTuple):
    """The `roots` whose memory a tensor may share. If it `is_vague`, no label says how."""

    roots: Roots = frozenset()
    is_vague: bool = False

    def __or__(self, other: Origin) -> Origin:
        return Origin(self.roots | other.roots, self.is_vague or other.is_vague)


class Choice(NamedTuple):
    label: int  # a value
    origin: Origin
    tensor: Callable[[], Tensor | None]
    views: list[Callable[[], View | None]]


def _choice(root: Storage) -> Choice | None:
    return root.choice if type(root) is Pending else None


def _origin(x: Tensor) -> Origin:
    own, choice = Origin(frozenset([ref(x._storage.root)])), _choice(x._storage.root)
    return own | choice.origin if choice else own


class Aliases:
    def __init__(self, capture: Capture) -> None:
        self._capture: Capture = proxy(capture)
        self._chosen: list[Callable[[], Any]] = []
        # For each label: the storage, and the tensor that its gradient goes through.
        self._named: list[tuple[Callable[[], Storage | None], Callable[[], Tensor | None]]] = []

    def first_turn(self) -> Tensor:
        if (outer := self._capture.scope.turn) is None:
            return creation.full([], TURN, "int64")
        return outer * 1_000_003

    def labelled(self, x: Tensor, others: Sequence[Tensor] = ()) -> tuple[int, Origin]:
        """The value of the label with which the present scope passes on `x`, beside `others`."""
        capture, storage, origin = self._capture, x._storage, _origin(x)
        scope = capture.scope_of(storage.root)
        # Only a view of what outlives every region can be made again afterwards.
        is_nameless = type(storage) is LooseView or (storage.parent and scope is not capture.top)
        if is_nameless and self._is_seen(x, origin, others):
            if not capture.breaks.full_graph:
                raise Uncapturable("it passes on a view of a tensor that is also used later")
            origin = Origin(origin.roots, True)
        if choice := _choice(storage):
            return choice.label, origin
        number = self._number(x, scope is capture.top and not is_nameless)
        label = creation.full([], number, "int64") if scope.turn is None else scope.turn + number
        return capture.data(label._storage), origin

    def _is_seen(self, x: Tensor, origin: Origin, others: Sequence[Tensor]) -> bool:
        """Whether anything else that outlives the present scope may share its memory."""
        capture, roots = self._capture, filter(None, (get() for get in origin.roots))
        if any(capture.scope_of(root) is not capture.scope for root in roots):
            return True
        return any(y._storage is not x._storage and _origin(y).roots & origin.roots for y in others)

    def _number(self, x: Tensor, lasts: bool) -> int:
        storage = x._storage
        base = ref(x if x._base is None else x._base) if lasts else _nothing
        same = [k for k, (named, _) in enumerate(self._named) if named() is storage]
        if found := [k for k in same if self._named[k][1] is base]:
            return found[0]
        # A view may be made in the region, and then nothing else holds it.
        is_held = lasts and (same or storage.parent is not None)
        self._named.append(((lambda: storage) if is_held else ref(storage), base))
        return len(self._named) - 1

    def choose(self, x: Tensor, label: int, origin: Origin) -> None:
        assert isinstance(x._storage, Pending)
        x._storage.choice = Choice(label, origin, ref(x), [])
        self._chosen.append(ref(x._storage))

    def follow(self, views: Sequence[Any]) -> None:
        if self._chosen and views and (choice := _choice(views[0].root)):
            choice.views.extend(map(ref, views))

    def _open(self) -> list[Any]:
        return [x for get in self._chosen if (x := get()) is not None and x.scope.is_open]

    def _sharing(self, root: Storage) -> list[Choice]:
        """The choices by which it may share its memory with another storage that is in use."""
        own = _choice(root)
        roots = own.origin.roots if own else frozenset()
        others = (x.choice for x in self._open() if x is not root)
        found = [x for x in others if ref(root) in x.origin.roots or x.origin.roots & roots]
        return [*found, own] if own and (found or any(get() for get in roots)) else found

    def settle(self, storage: Storage) -> None:
        """Comes before a write."""
        if self._chosen and (choices := self._sharing(storage.root)):
            if any(choice.origin.is_vague for choice in choices):
                text = "this may share memory with a view that a branch or a loop made; clone that"
                raise error(NotImplementedError, "to_static", text)
            self._capture.split("it writes to a tensor that may have another name")

    def undecided(self) -> list[tuple[Storage, Choice]]:
        return [(x, x.choice) for x in self._open() if self._sharing(x)] if self._chosen else []

    def decide(self, choices: Sequence[tuple[Storage, Choice]], labels: Sequence[Array]) -> None:
        owners = dict(enumerate(self._named)) if choices else {}
        for (storage, choice), array in zip(choices, labels, strict=False):
            label = int(np.asarray(array))
            named, base = owners.get(label, (_nothing, _nothing))
            target = named()
            if target is None or type(target) is LooseView or type(target.root) is Pending:
                owners[label] = ref(storage), choice.tensor
            else:
                _join(storage, choice, target, base())


def _nothing() -> None:
    return None


def _join(storage: Any, choice: Choice, target: Storage, base: Tensor | None) -> None:
    vars(storage).clear()
    storage.__class__ = View
    storage.__init__(target, None, 0, Layout(target.form, 0, target.strides))
    target.root.is_lent = True
    for view in filter(None, (get() for get in choice.views)):
        assert view.site is not None
        if (layouts := view.site.layouts(view.parent)) is not None:
            View.__init__(view, view.parent, view.site, view.position, layouts[view.position])
        else:  # a reshape of what is not dense
            array = view.site.compute(view.parent.array)[view.position]
            vars(view).clear()
            view.__class__ = Storage  # type: ignore[assignment]
            Storage.__init__(view, array)
    x = choice.tensor()
    if x is not None and base is not None and x._storage is storage and x._stop <= base._stop:
        x._base, x._edits = base, base._edits
