"""The eager Tensor."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock._core import printing
from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.places import Place, numbered_gpu, place_of
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._core.views import followed, written_back
from oarlock._eager.storage import Form, Storage
from oarlock.dialects.dtypes import DType, decode
from oarlock.runtime.buffers import address
from oarlock.runtime.gpu.arrays import Array, clear, host_copy, moved
from oarlock.runtime.gpu.devices import Device

_new = object.__new__


class Size(list[int]):
    """A shape. It equals a tuple too, as Paddle's does."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def numel(self) -> int:
        return math.prod(self)


class Tensor(TensorBase):
    """A computed tensor. `_origin` is the tape's node and result that made it, if one did.

    A view has the tensor that it came from as its `_base`. A taped write gives the base a new
    origin and counts in its `_edits`, from which a view sees that its own origin is out of date.
    """

    persistable = False
    _storage: Storage
    _stop = True
    _grad: Tensor | None = None
    _origin: tuple[Any, int] | None = None
    _base: Tensor | None = None
    _edits = 0
    _hooks: Any = None  # of a leaf
    _name: str | None = None
    _has_master_gradient = False  # in float32, though the tensor is of a half type

    def __init__(self, *args: Any) -> None:
        """A copy of an array or a tensor. A list, or sizes for zeros, give float32."""
        if all(type(size) is int for size in args):
            args = (np.zeros(args or 0, np.float32),)
        if len(args) != 1:
            raise error(TypeError, "Tensor", "takes data or sizes; to_tensor takes a dtype too")
        dtype = None if hasattr(args[0], "dtype") else DType.FLOAT32
        self._storage = Storage(moved(own_array(args[0], dtype, "Tensor"), process.gpu))

    @classmethod
    def _over(cls, storage: Storage) -> Any:
        tensor = cls.__new__(cls)
        tensor._storage = storage
        return tensor

    @property
    def dtype(self) -> DType:
        return self._storage.form.dtype

    @property
    def shape(self) -> list[int]:
        form = self._storage.form
        return Size(self._storage.late_shape() if form.is_late else form.shape)

    @property
    def ndim(self) -> int:
        return len(self._storage.form.shape)

    @property
    def stop_gradient(self) -> bool:
        if self._base is not None:
            self._source()
        return self._stop

    @stop_gradient.setter
    def stop_gradient(self, value: bool) -> None:
        if bool(value) != self.stop_gradient:
            self._changing()
            self._stop, self._base = bool(value), None

    def _changing(self) -> None:
        """Comes before a change that `to_static` may have to undo."""
        if thread.capture is not None:
            thread.capture.changing(self)

    def _source(self) -> tuple[Any, int] | None:
        """Its origin, brought up to date."""
        while self._base is not None and self._base._base is not None:
            self._base = self._base._base
        if (base := self._base) is not None and base._edits != self._edits:
            self._changing()
            hops = self._storage.hops_from(base._storage)
            if hops is None:  # the base has been given other memory
                self._base = None
                return self._origin
            outer, thread.grad_enabled = thread.grad_enabled, True
            try:
                twin = followed(base, hops)
            finally:
                thread.grad_enabled = outer
            self._origin, self._stop, self._edits = twin._origin, twin._stop, base._edits
        return self._origin

    def _is_at_hand(self) -> bool:
        return self._storage.is_at_hand()

    @property
    def place(self) -> Place:
        return place_of(self._gpu)

    @property
    def _gpu(self) -> Device | None:
        return self._storage.form.gpu

    def _on_host(self) -> np.ndarray:
        """Not to be changed, as it may be the tensor's own array."""
        return np.asarray(self._read())

    def _read(self) -> Array:
        if thread.capture is not None:
            thread.capture.reading(self)
        return self._storage.array

    @property
    def name(self) -> str:
        self._name = self._name or unique_name("generated_tensor")
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def is_leaf(self) -> bool:
        return self._source() is None

    @property
    def grad(self) -> Tensor | None:
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not isinstance(value, Tensor):
            raise error(ValueError, "grad", f"expected a Tensor, but got {type(value).__name__}")
        if value is not None:
            is_master = self._has_master_gradient and value.dtype is DType.FLOAT32
            if not (is_master and value.shape == self.shape):
                self._require_like(value, "grad")
            value = fresh(moved(value._storage.array, self._gpu).copy())
        self._grad = value

    def gradient(self) -> np.ndarray | None:
        return None if self._grad is None else self._grad.numpy()

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise error(ValueError, "data", f"expected a Tensor, but got {type(value).__name__}")
        self._changing()
        self._storage, self._base = value._storage, None

    def data_ptr(self) -> int:
        """The address of the first element."""
        array = self._storage.root.exposed()
        start = address(array) if isinstance(array, np.ndarray) else array.address
        return start + self.offset

    @property
    def offset(self) -> int:
        """In bytes, from the start of the memory that it shares."""
        return self._storage.start

    @property
    def strides(self) -> list[int]:
        """In elements."""
        return list(self._storage.strides)

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[dim]

    def is_contiguous(self) -> bool:
        return self._storage.is_dense

    def contiguous(self) -> Tensor:
        """The tensor itself if it is row-major without gaps, or else a copy."""
        return self if self._storage.is_dense else self.clone()

    @property
    def inplace_version(self) -> int:
        """How many in-place calls have written its memory."""
        return self._storage.clock[1]

    def numpy(self) -> np.ndarray:
        """A copy. bfloat16 comes as its bits, in uint16."""
        return host_copy(self._read())

    def tolist(self) -> Any:
        return decode(self._on_host()).tolist()

    def item(self, *position: int) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        array = self._on_host()
        if not position and array.size != 1:
            raise error(ValueError, "item", f"expected one element, but the shape is {self.shape}")
        return decode(np.array(array.item(*position), array.dtype)).item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.dtype.is_inexact or self.size != 1:
            raise TypeError(f"a {self.dtype.label} Tensor of shape {self.shape} is not an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.shape else str(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d Tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        values = printing.written(self._on_host(), indent=7)
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.label}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n       {values})"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the tape behind."""
        state = self.__dict__ | {"_stop": self.stop_gradient}
        return {k: x for k, x in state.items() if k not in ("_origin", "_base", "_hooks")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def cpu(self) -> Tensor:
        """The tensor itself if it is on the CPU, or else a copy there, which is a leaf."""
        return self._moved(None)

    def cuda(self, device_id: int | None = None, blocking: bool = True) -> Tensor:
        """The tensor itself if it is on that GPU, or else a copy there, which is a leaf."""
        return self._moved(numbered_gpu(device_id, "cuda"))

    def _moved(self, gpu: Device | None) -> Tensor:
        if gpu is self._gpu:
            return self
        twin = fresh(moved(self._storage.array, gpu))
        twin.stop_gradient, twin.persistable = self.stop_gradient, self.persistable
        return twin

    def detach(self) -> Tensor:
        """The same storage, cut off from the tape."""
        return Tensor._over(self._storage)

    def detach_(self) -> Tensor:
        """Cuts it off from the tape."""
        self._changing()
        self._origin, self._base, self._stop = None, None, True
        return self

    def set_value(self, value: Any) -> None:
        """Replaces the elements by others of the same shape and dtype."""
        if not isinstance(value, Tensor):
            dtype = None if hasattr(value, "dtype") else self.dtype
            value = fresh(own_array(value, dtype, "set_value"))
        self._require_like(value, "set_value")
        self._store(value)

    def _store(self, value: Tensor, in_place: bool = False) -> None:
        """Writes the elements of a tensor of its own type, and leaves the tape alone."""
        if thread.adopt is not None:
            return thread.adopt(self)._overwrite(thread.adopt(value))
        if thread.capture is not None:
            thread.capture.aliases.settle(self._storage)
            if self._storage.root.borrowers:
                with thread.capture.paused("it writes memory that another library has"):
                    return self._store(value, in_place)
        storage = self._storage
        if thread.capture is not None or not storage.is_dense:
            if hops := storage.hops_from(storage.root):
                value = written_back(Tensor._over(storage.root), hops, value.detach())
            storage = storage.root
        if thread.capture is not None:
            return thread.capture.write(storage, thread.capture.data(value._storage), in_place)
        array = value._storage.array
        overlaps = value._storage.root is storage.root
        return storage.write(array.copy() if overlaps else array, in_place)

    def _require_like(self, value: Tensor, callee: str) -> None:
        if not _agree(self._storage.form, value._storage.form):
            expected, got = (f"{x.dtype.label}{x.shape}" for x in (self, value))
            raise error(ValueError, callee, f"expected {expected}, but got {got}")

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        set_to_zero = set_to_zero and not self._has_sparse_gradient  # zeros would touch every row
        if self._grad is not None and set_to_zero and self._grad._storage.is_dense:
            self._grad._storage.unshare()
            clear(self._grad._storage.memory)
            self._grad._storage.tick()
        else:
            self._grad = None

    clear_grad = clear_gradient

    def _become(self, result: Tensor) -> None:
        """Takes the elements of `result` and, where calls are taped, its place on the tape."""
        if thread.adopt is not None:
            return self._store(result)
        if thread.capture is not None:
            thread.capture.before_write(self, result)
        origin, stop = result._source(), result._stop
        self._source()
        base = self._base
        if not _agree(self._storage.form, result._storage.form):
            self._storage, self._base = result.detach().clone()._storage, None
        elif base is None or not thread.grad_enabled or (stop and base._stop):
            self._store(result, in_place=True)
        elif (hops := self._storage.hops_from(base._storage)) is None or _is_trained(base):
            # As in Paddle, a write through a view of a leaf changes the leaf's elements alone.
            self._store(result, in_place=True)
            self._base = None
        else:
            return base._become(written_back(base, hops, result))
        if thread.grad_enabled and (origin is not None or self._origin is not None):
            self._origin, self._stop = origin, stop
            self._edits += 1
        return None

    def _become_view(self, result: Tensor) -> None:
        self._changing()
        if result._base is self:  # its place as a base goes to a twin
            result._base = twin = Tensor._over(self._storage)
            twin._origin, twin._stop, twin._edits = self._origin, self._stop, self._edits
        self._storage, self._base, self._edits = result._storage, result._base, result._edits
        if thread.grad_enabled:
            self._origin, self._stop = result._origin, result._stop
        elif not self._stop:  # an older origin has the older shape
            self._origin, self._base, self._stop = None, None, self._origin is not None


def is_at_hand(x: Any) -> bool:
    """Whether it is a tensor whose elements Python can read."""
    return isinstance(x, Tensor) and x._is_at_hand()


def _is_trained(tensor: Tensor) -> bool:
    return tensor._origin is None and not tensor._stop


def _agree(a: Form, b: Form) -> bool:
    """In dtype and shape, as far as that is known."""
    if a is b:
        return True
    sizes = zip(a.shape, b.shape, strict=False)
    fits = len(a.shape) == len(b.shape) and all(m == n or -1 in (m, n) for m, n in sizes)
    return fits and a.dtype is b.dtype


def fresh(array: Array) -> Tensor:
    """A tensor that takes the array for its own."""
    tensor = _new(Tensor)
    tensor._storage = Storage(array)
    return tensor


class Parameter(Tensor):
    """A tensor that a Layer owns and an optimizer updates."""

    _stop = False
    persistable = True
    trainable = TensorBase.requires_grad

    def __init__(self, data: Any = (), requires_grad: bool = True) -> None:
        super().__init__(data)
        self.trainable = requires_grad

    @classmethod
    def from_tensor(cls, tensor: Tensor, trainable: bool = True) -> Parameter:
        return cls(tensor, trainable)

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        """A new parameter: it has a name of its own, and no gradient yet."""
        twin = copy.copy(self)
        twin._storage, twin._grad = Storage(self._storage.array.copy()), None
        twin.name = unique_name(f"{self.name}_deepcopy")
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
