"""The eager Tensor."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.places import Place, numbered_gpu, place_of
from oarlock._core.state import process, unique_name
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.storage import Storage
from oarlock.dialects.dtypes import BY_STORAGE, DType, decode
from oarlock.runtime.buffers import address
from oarlock.runtime.gpu.arrays import Array, gpu_of, host_copy, moved, zeros
from oarlock.runtime.gpu.devices import Device


class Size(list[int]):
    """A shape. It equals a tuple too, as Paddle's does."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def numel(self) -> int:
        return math.prod(self)


class Tensor(TensorBase):
    """A computed tensor. `_origin` is the tape's node and result that made it, if one did."""

    stop_gradient = True
    persistable = False
    _grad: Tensor | None = None
    _origin: tuple[Any, int] | None = None
    _name: str | None = None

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
        return BY_STORAGE[self._storage.array.dtype]

    @property
    def shape(self) -> list[int]:
        return Size(self._storage.array.shape)

    @property
    def place(self) -> Place:
        return place_of(self._gpu)

    @property
    def _gpu(self) -> Device | None:
        return gpu_of(self._storage.array)

    def _on_host(self) -> np.ndarray:
        """Not to be changed, as it may be the tensor's own array."""
        return np.asarray(self._storage.array)

    @property
    def name(self) -> str:
        self._name = self._name or unique_name("generated_tensor")
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def is_leaf(self) -> bool:
        return self._origin is None

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.stop_gradient = not value

    @property
    def grad(self) -> Tensor | None:
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not isinstance(value, Tensor):
            raise error(ValueError, "grad", f"expected a Tensor, but got {type(value).__name__}")
        if value is not None:
            array = self._fitting(value._storage.array, "grad")
            value = Tensor._over(Storage(moved(array, self._gpu)))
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
        self._storage = value._storage

    def data_ptr(self) -> int:
        """The address of the first element."""
        array = self._storage.array
        return address(array) if isinstance(array, np.ndarray) else array.address

    def numpy(self) -> np.ndarray:
        """A copy. bfloat16 comes as its bits, in uint16."""
        return host_copy(self._storage.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a Tensor cannot become an array without a copy")
        return self.numpy() if dtype is None else decode(self._on_host()).astype(dtype)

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

    def __index__(self) -> int:
        if self.dtype.is_float or self.size != 1:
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
        values = np.array2string(decode(self._on_host()), separator=", ", prefix=" " * 7)
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.label}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n       {values})"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the tape behind."""
        return {key: value for key, value in self.__dict__.items() if key != "_origin"}

    def cpu(self) -> Tensor:
        """The tensor itself if it is on the CPU, or else a copy there, which is a leaf."""
        return self._moved(None)

    def cuda(self, device_id: int | None = None, blocking: bool = True) -> Tensor:
        """The tensor itself if it is on that GPU, or else a copy there, which is a leaf."""
        return self._moved(numbered_gpu(device_id, "cuda"))

    def _moved(self, gpu: Device | None) -> Tensor:
        if gpu is self._gpu:
            return self
        twin = Tensor._over(Storage(moved(self._storage.array, gpu)))
        twin.stop_gradient, twin.persistable = self.stop_gradient, self.persistable
        return twin

    def detach(self) -> Tensor:
        """The same storage, cut off from the tape."""
        return Tensor._over(self._storage)

    def set_value(self, value: Any) -> None:
        """Replaces the elements by others of the same shape and dtype."""
        if isinstance(value, Tensor) and value._gpu:
            array: Array = value._storage.array.copy()
        else:
            array = own_array(value, None if hasattr(value, "dtype") else self.dtype, "set_value")
        self._storage.write(self._fitting(array, "set_value"))

    def _fitting(self, array: Array, callee: str) -> Array:
        if (array.dtype, array.shape) != (self.dtype.storage, self.shape):
            got = f"{BY_STORAGE[array.dtype].label}{list(array.shape)}"
            raise error(
                ValueError, callee, f"expected {self.dtype.label}{self.shape}, but got {got}"
            )
        return array

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        if self._grad is not None and set_to_zero:
            old = self._grad._storage.array
            self._grad._storage.write(zeros(old.shape, old.dtype, gpu_of(old)))
        else:
            self._grad = None

    clear_grad = clear_gradient

    def _become(self, result: Tensor) -> None:
        if self.shape == result.shape and self.dtype is result.dtype:
            self._storage.write(result._storage.array)
        else:
            self._storage = Storage(result._storage.array)
        if result._origin is not None or self._origin is not None:
            self._origin, self.stop_gradient = result._origin, result.stop_gradient


class Parameter(Tensor):
    """A tensor that a Layer owns and an optimizer updates."""

    stop_gradient = False
    persistable = True

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        """A new parameter: it has a name of its own, and no gradient yet."""
        twin = copy.copy(self)
        twin._storage, twin._grad = Storage(self._storage.array), None
        twin.name = unique_name(f"{self.name}_deepcopy")
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
