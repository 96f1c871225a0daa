"""The handles through which a predictor's inputs and outputs pass."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._eager import tensor as eager
from oarlock.dialects.dtypes import BY_LABEL, DType
from oarlock.runtime import oar
from oarlock.runtime.buffers import Spare
from oarlock.runtime.gpu.arrays import Array, host_copy

DataType = Enum("DataType", [dtype.name for dtype in DType])  # type: ignore[misc]


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    if not isinstance(dtype, DataType):
        text = f"expected a DataType, but got {type(dtype).__name__}"
        raise error(TypeError, "get_num_bytes_of_data_type", text)
    return DType[dtype.name].itemsize


class Tensor:
    """The handle of one input or output. It keeps its data from run to run."""

    def __init__(self, declared: oar.Tensor) -> None:
        self._name, self._dtype = declared.name, BY_LABEL[declared.dtype]
        self._shape = list(declared.shape)
        self._array: Array | None = None
        self._spare = Spare(1)

    def _hold(self, array: Array) -> None:
        self._array, self._shape = array, list(array.shape)

    def reshape(self, shape: Any) -> None:
        """Announces the shape of the next data. It is optional: the data's own shape decides."""
        self._shape = list(map(int, shape))
        if self._array is not None and list(self._array.shape) != self._shape:
            self._array = None

    def copy_from_cpu(self, data: np.ndarray) -> None:
        if not isinstance(data, np.ndarray):
            text = f"expected a NumPy array for {self._name!r}, but got {type(data).__name__}"
            raise error(TypeError, "copy_from_cpu", text)
        if data.dtype != self._dtype.storage:
            return self._hold(own_array(data, None, "copy_from_cpu"))
        self._array = None  # its memory takes the new data
        array = self._spare.empty(data.shape, data.dtype)
        array[...] = data
        return self._hold(array)

    def share_external_data(self, data: Any) -> None:
        """Takes the present value of a dygraph Tensor, without a copy."""
        self._hold(array_of(data, "share_external_data"))

    def copy_to_cpu(self) -> np.ndarray:
        if self._array is None:
            text = f"{self._name!r} has no data yet; set the inputs and call run() first"
            raise error(RuntimeError, "copy_to_cpu", text)
        return host_copy(self._array)

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        return DataType[self._dtype.name]

    def lod(self) -> list[list[int]]:
        return []

    def set_lod(self, x: Any) -> None:
        if len(x):
            raise error(NotImplementedError, "set_lod", "levels of detail are not supported")


def array_of(tensor: Any, callee: str) -> Array:
    if not isinstance(tensor, eager.Tensor):
        raise error(TypeError, callee, f"expected a Tensor, but got {type(tensor).__name__}")
    return tensor._storage.array
