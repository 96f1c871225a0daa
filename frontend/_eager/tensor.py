"""The eager Tensor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.places import CPUPlace
from oarlock._core.state import unique_name
from oarlock._core.tensor_base import TensorBase
from oarlock.dialects.dtypes import BY_STORAGE, DType, decode
from oarlock.runtime.buffers import address


class Storage:
    """Shared by a tensor and those detached from it.

    An array never changes once it is computed. A write replaces it, so the tape keeps the values
    that it saw.
    """

    __slots__ = ("array",)

    def __init__(self, array: np.ndarray) -> None:
        self.array = array


class Tensor(TensorBase):
    """A computed tensor. `_origin` is the tape's node and result that made it, if one did."""

    stop_gradient = True
    persistable = False
    grad: Tensor | None = None
    _origin: tuple[Any, int] | None = None
    _name: str | None = None

    def __init__(self, value: Any = (), dtype: Any = None) -> None:
        self._storage = Storage(own_array(value, dtype, "Tensor"))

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
        return list(self._storage.array.shape)

    @property
    def place(self) -> CPUPlace:
        return CPUPlace()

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

    def data_ptr(self) -> int:
        """The address of the first element."""
        return address(self._storage.array)

    def numpy(self) -> np.ndarray:
        """A copy. bfloat16 comes as its bits, in uint16."""
        return self._storage.array.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a Tensor cannot become an array without a copy")
        return self.numpy() if dtype is None else decode(self._storage.array).astype(dtype)

    def tolist(self) -> Any:
        return decode(self._storage.array).tolist()

    def item(self, *position: int) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        array = self._storage.array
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
        values = np.array2string(decode(self._storage.array), separator=", ", prefix=" " * 7)
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.label}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n       {values})"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the tape behind."""
        return {key: value for key, value in self.__dict__.items() if key != "_origin"}

    def cpu(self) -> Tensor:
        return self

    def detach(self) -> Tensor:
        """The same storage, cut off from the tape."""
        return Tensor._over(self._storage)

    def set_value(self, value: Any) -> None:
        """Replaces the elements by others of the same shape and dtype."""
        array = own_array(value, None if hasattr(value, "dtype") else self.dtype, "set_value")
        if (array.dtype, list(array.shape)) != (self.dtype.storage, self.shape):
            got = f"{BY_STORAGE[array.dtype].label}{list(array.shape)}"
            raise error(
                ValueError, "set_value", f"expected {self.dtype.label}{self.shape}, but got {got}"
            )
        self._storage.array = array

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        if self.grad is not None:
            zeros = np.zeros_like(self.grad._storage.array)
            self.grad = Tensor._over(Storage(zeros)) if set_to_zero else None

    clear_grad = clear_gradient

    def _become(self, result: Tensor) -> None:
        if self.shape == result.shape and self.dtype is result.dtype:
            self._storage.array = result._storage.array
        else:
            self._storage = result._storage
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

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
