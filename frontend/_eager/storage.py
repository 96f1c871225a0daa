"""Where an eager tensor's elements are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from oarlock._core.lines import error
from oarlock.runtime.gpu.arrays import Array, gpu_of, moved


class Storage:
    """Shared by a tensor and those detached from it.

    An array never changes once it is computed. A write replaces it, so the tape keeps the values
    that it saw. What Paddle has as a view is a copy here, which is made again after each write to
    its base.
    """

    _base: Storage | None = None
    _remake: Callable[[Array], Array]
    _views: WeakSet[Storage] | None = None

    def __init__(self, array: Array) -> None:
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.array,)

    def follow(self, base: Storage, remake: Callable[[Array], Array]) -> None:
        self._base, self._remake = base, remake
        if base._views is None:
            base._views = WeakSet()
        base._views.add(self)

    def write(self, array: Array) -> None:
        """The array has the same shape and dtype as the old one, and goes where that was."""
        if self._base is not None:
            text = "writing through a slice, a reshape or a transpose is not supported"
            raise error(NotImplementedError, "assign", text)
        self.array, changed = moved(array, gpu_of(self.array)), [self]
        for base in changed:
            for view in base._views or ():
                view.array = view._remake(base.array)
                changed.append(view)
