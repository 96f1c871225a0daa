"""Where an eager tensor's elements are."""

from __future__ import annotations

import math
import sys
from functools import cached_property, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.views import Hop
from oarlock.dialects.dtypes import BY_STORAGE
from oarlock.runtime.buffers import ALIGNMENT, LEAST_POOLED, address, dense, empty
from oarlock.runtime.executable import Kept
from oarlock.runtime.gpu.arrays import Array, DeviceArray, DeviceWindow, copy_into
from oarlock.runtime.gpu.devices import Device

if TYPE_CHECKING:
    from oarlock._eager.dispatch import Site

times = count(1)  # orders writes and taped calls


class Form:
    """All that a call's code may depend on. It is a key by identity, which is quick to hash.

    Inside `to_static`, a size that depends on data is -1 until it is computed.
    """

    def __init__(self, storage: np.dtype[Any], shape: tuple[int, ...], gpu: Device | None) -> None:
        self.dtype, self.shape, self.gpu = BY_STORAGE[storage], shape, gpu
        self.is_late = -1 in shape
        self.is_inexact = self.dtype.is_inexact

    @cached_property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    @cached_property
    def hollow(self) -> np.ndarray:
        """Stands in for an argument whose shape is needed, but not its elements."""
        return np.broadcast_to(np.zeros((), self.dtype.storage), self.shape)


form_of = lru_cache(maxsize=4096)(Form)


class Storage:
    """A dense array that is no other storage's. A tensor shares it with those detached from it.

    `clock` is a list of its own, so that the tape can watch it without keeping the array alive.
    It has the time of the last write, the number of in-place calls, and the time of the last of
    those. Other writes, such as an optimizer's, leave the tape the elements that it saw.
    """

    parent: Storage | None = None
    start = 0  # in bytes, from that of the root
    is_dense = True
    _kept: tuple[tuple[int, int], Kept] | None = None  # with the time and the array that it is of
    borrowers = 0  # other libraries that have its memory, and may write it at any time
    # The rest is for `to_static`: see `_jit.capture`.
    is_lent = False  # to a gradient that checks no versions
    holds_sizes = False
    noted: Any = None
    scope: Any = None

    def __init__(self, array: Array) -> None:
        self.array = array
        self.form = form_of(array.dtype, array.shape, getattr(array, "gpu", None))
        self.clock = [0, 0, 0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _holding_copy, (self.array,)

    @property
    def root(self) -> Storage:
        return self

    @property
    def strides(self) -> tuple[int, ...]:
        return self.form.strides

    @property
    def memory(self) -> Array:
        """Where a write goes, if the storage is dense."""
        return self.array

    def is_at_hand(self) -> bool:
        return True

    def late_shape(self) -> tuple[int, ...]:
        """For a storage that `to_static` has yet to compute, whose form has a -1."""
        return self.array.shape

    def tick(self, in_place: bool = False) -> None:
        clock = self.clock
        clock[0] = next(times)
        if in_place:
            clock[1:] = clock[1] + 1, clock[0]

    def kept(self) -> Kept:
        """What prologues have made of the elements as they are now."""
        stamp, found = (self.clock[0], id(self.array)), self._kept
        if found is None or found[0] != stamp or self.root.borrowers:
            self._kept = found = stamp, {}
        return found[1]

    def unshare(self) -> None:
        """Moves to a copy of the elements if anything else, such as the tape, holds the array.

        Memory that another library has cannot move, so the tape is told that it is overwritten.
        """
        root = self.root
        if root.borrowers:
            if not root.is_writable():
                text = "it shares a read-only array's memory; write to a clone of it instead"
                raise error(ValueError, "Tensor", text)
            root.clock[2] = next(times)
        elif root._holders() > _ALONE or type(getattr(root.array, "base", None)) is np.ndarray:
            root.array = root.array.copy()
            root.tick()

    def exposed(self) -> Array:
        """A root's memory, for one who wants its address. JAX copies what is not aligned.

        So a small array moves now. Large results and those of `to_tensor` are aligned already.
        """
        memory = self.memory
        is_small = isinstance(memory, np.ndarray) and 0 < memory.nbytes < LEAST_POOLED
        if is_small and not self.borrowers and address(memory) % ALIGNMENT:  # type: ignore[arg-type]
            self.array = empty(memory.shape, memory.dtype)
            copy_into(self.array, memory)
            self.tick()
        return self.memory

    def is_writable(self) -> bool:
        return not isinstance(memory := self.memory, np.ndarray) or memory.flags.writeable

    def take_back(self) -> None:
        """A borrower has let go. What was made of the elements meanwhile may be out of date."""
        self.borrowers -= 1
        self.tick()

    def _holders(self) -> int:
        return sys.getrefcount(self.array)

    def write(self, array: Array, in_place: bool) -> None:
        """The storage is dense or a root, and the array has its shape and dtype."""
        if self.root.is_lent or self.root.borrowers or not in_place:
            self.unshare()
            self.root.is_lent = False
        copy_into(self.memory, array)
        self.tick(in_place)

    def hops_from(self, ancestor: Storage) -> list[Hop] | None:
        """None if this is no view of that storage."""
        hops, storage = [], self
        while storage is not ancestor:
            if not isinstance(storage, View):
                return None
            hops += storage.hops
            storage = storage.parent
        return hops[::-1]


_ALONE = Storage(np.empty(0))._holders()


def _holding_copy(array: Array) -> Storage:
    return Storage(array.copy())


class Strided(Storage):
    """Another library's memory, in a form that kernels cannot read. Each read makes a copy."""

    is_dense = False

    def __init__(self, array: np.ndarray) -> None:
        self._memory, self.clock = array, [0, 0, 0]
        self.form = form_of(array.dtype.newbyteorder("="), array.shape, None)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride // self._memory.itemsize for stride in self._memory.strides)

    @property
    def memory(self) -> Array:
        return self._memory

    @property
    def array(self) -> Array:  # type: ignore[override]
        return dense(self._memory)


class Layout:
    """Where a view lies in its root, in its own elements. The offset counts from its parent's."""

    def __init__(self, form: Form, offset: int, strides: tuple[int, ...]) -> None:
        self.form, self.offset, self.strides = form, offset, strides
        steps = zip(form.shape, strides, form.strides, strict=True)
        self.is_dense = 0 in form.shape or all(a == b for size, a, b in steps if size != 1)


class View(Storage):
    """Part of another storage. Kernels read dense arrays, so a strided view keeps a dense copy.

    That copy is made when it is first read, and again after each write to the root. A view without
    a `site` is the whole of its parent.
    """

    parent: Storage
    _copy: tuple[int, Array | None] = -1, None  # with the time of the write that it shows

    def __init__(self, parent: Storage, site: Site | None, position: int, layout: Layout) -> None:
        self.parent, self.site, self.position, self._layout = parent, site, position, layout
        self.form, self.is_dense = layout.form, layout.is_dense and parent.root.is_dense
        self._root, self.clock = parent.root, parent.clock
        self.start = parent.start + layout.offset * self.form.dtype.itemsize

    @property
    def root(self) -> Storage:
        return self._root

    @property
    def strides(self) -> tuple[int, ...]:
        return self._layout.strides

    @property
    def hops(self) -> list[Hop]:
        return [Hop(self.site.call, self.site.constants, self.position)] if self.site else []

    def is_at_hand(self) -> bool:
        return self._root.is_at_hand()

    @property
    def memory(self) -> Array:
        whole, shape, dtype = self._root.array, self.form.shape, self.form.dtype.storage
        start = 0 if 0 in shape else self.start
        if isinstance(whole, DeviceArray):
            return DeviceWindow(whole, start, shape, dtype)
        return np.ndarray(shape, dtype, whole, start)

    @property
    def array(self) -> Array:  # type: ignore[override]
        if self._root.borrowers:
            return self._read()
        time, array = self._copy
        if time != self.clock[0] or array is None:
            stale = [self]
            while not (above := stale[-1]).is_dense and isinstance(above.parent, View):
                if above.parent._copy[0] == self.clock[0]:
                    break
                stale.append(above.parent)
            for view in reversed(stale):
                array = view._read()
                view._copy = self.clock[0], array
            assert array is not None
        return array

    def _read(self) -> Array:
        if self.site is None:
            return self.parent.array
        if not self.is_dense:
            return self.site.compute(self.parent.array)[self.position]
        window = self.memory
        # A GPU's kernels count on aligned arguments.
        unaligned = isinstance(window, DeviceArray) and window.address % ALIGNMENT
        return window.copy() if unaligned else window
