"""Lists of tensors that a loop can add to. In dygraph they are Python's own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._core.calls import Call, slot
from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._ops import joining
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import to_tensor
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.shapes import axis_of, conformed, dropped
from oarlock._static.program import Variable, constant, default_main_program, record_call
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim


class TensorArray:
    """In a Program, two vectors, which branches and loops carry as they do any that they write.

    `_data` has the elements of all that was written. `_table` has a row for each index: where its
    tensor ends in `_data`, plus 1, and then its shape. So a row of zeros was never written.
    """

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self._data, self._table = (constant(np.zeros(0, x.storage)) for x in (dtype, DType.INT64))
        self._shape: tuple[int, ...] | None = None  # that holds for every tensor so far

    def _call(self, function: str, operands: Sequence[Any], **settings: Any) -> list[Variable]:
        names = ["data", "table", "i", "x"][: 2 + len(operands)]
        arguments = *((name, slot(k)) for k, name in enumerate(names)), *settings.items()
        return record_call(Call(function, arguments), [self._data, self._table, *operands])

    def _written_shape(self, callee: str) -> tuple[int, ...]:
        if self._shape is None:
            raise error(ValueError, callee, "nothing has been written to the array")
        return self._shape

    def _write(self, x: Variable, i: Variable) -> None:
        shape = tuple(x.shape) if self._shape is None else self._shape
        if (x.dtype, x.ndim) != (self.dtype, len(shape)):
            text = (
                f"the array holds {self.dtype.label}{list(shape)}, but got {x.dtype.label}{x.shape}"
            )
            raise error(TypeError, "array_write", text)
        data, table = self._call("array_write", [i, x])
        self._data._become(data)
        self._table._become(table)
        self._note(tuple(x.shape))

    def _note(self, shape: tuple[int, ...] | None) -> None:
        """That it may hold a tensor of this shape."""
        if shape is None:
            return
        pairs = zip(shape if self._shape is None else self._shape, shape, strict=True)
        if (common := tuple(m if m == n else -1 for m, n in pairs)) != self._shape:
            self._shape = common
            default_main_program()._retyped.append(self._data._time)

    def _assign(self, other: TensorArray) -> None:
        if other is not self:
            for own, given in ((self._data, other._data), (self._table, other._table)):
                own._become(*record_call(Call("clone", (("x", slot(0)),)), [given]))
            self._note(other._shape)

    def _read(self, i: Variable) -> Variable:
        return self._call("array_read", [i], shape=self._written_shape("array_read"))[0]

    def _length(self) -> Variable:
        """Until the first write the table is empty, and any rank will do."""
        return self._call("array_length", [], rank=len(self._shape or ()))[0]

    def _joined(self, axis: int, use_stack: bool) -> list[Variable]:
        shape = self._written_shape("stack" if use_stack else "concat")
        return self._call("array_join", [], shape=shape, axis=axis, use_stack=bool(use_stack))


def _index(i: Tensor) -> Tensor:
    return conformed(as_indices(i), (1,) * i.ndim, "the index must have one element").reshape(())


def _grown(x: Tensor, size: Dim) -> Tensor:
    return prim.pad(x, starts=(0,), steps=(1,), shape=(size,))


def _rows(table: Tensor, rank: int) -> Tensor:
    count = table.numel // (1 + rank)
    return prim.narrow(table, 0, 0, count * (1 + rank)).reshape([count, 1 + rank])


def _column(rows: Tensor, k: int) -> Tensor:
    return dropped(prim.narrow(rows, 1, k, 1), [1], False)


def _common_size(rows: Tensor, axis: int, declared: int) -> tuple[Tensor, Dim]:
    """The rows again, which must agree on their size along an axis, and that size."""
    column = prim.narrow(rows, 1, 1 + axis, 1)
    size = declared if declared >= 0 else prim.size_from(column.reduce("max", [0]).maximum(0))
    message = f"a tensor of the array does not have size {{limit}} at axis {axis}"
    return checked(rows, column.eq(size), ValueError, message, size), size


@operation(returns=tuple)
def _array_write(data: Tensor, table: Tensor, i: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    index, data = _index(i), prim.concat(data, x.reshape([x.numel]), axis=0)
    index = checked(index, (index >= 0) & (index < 2**40), IndexError, "cannot write at {value}")
    row = prim.concat(*(prim.full([1], n, DType.INT64) for n in (data.numel + 1, *x.shape)), axis=0)
    start = prim.size_from(index) * row.numel
    table = _grown(table, sizes.maximum(table.numel, start + row.numel))
    return data, prim.overwrite(table, row, starts=(start,), steps=(1,))


@operation()
def _array_read(data: Tensor, table: Tensor, i: Tensor, shape: Any) -> Tensor:
    index, length = _index(i), table.numel // (1 + len(shape))
    message = "index {value} is out of range for an array of length {limit}"
    index = checked(index, (index >= -length) & (index < length), IndexError, message, length)
    position = prim.size_from(prim.where(index < 0, index + length, index))
    row, extents = prim.narrow(_rows(table, len(shape)), 0, position, 1), []
    row = checked(row, _column(row, 0) > 0, IndexError, "nothing was written at this index")
    for axis, declared in enumerate(shape):
        row, size = _common_size(row, axis, declared)
        extents.append(size)
    count = sizes.product(extents)
    return prim.narrow(data, 0, prim.size_from(_column(row, 0) - 1 - count), count).reshape(extents)


@operation()
def _array_length(data: Tensor, table: Tensor, rank: int) -> Tensor:
    return prim.full([1], table.numel // (1 + rank), DType.INT64)


@operation(returns=tuple)
def _array_join(
    data: Tensor, table: Tensor, shape: Any, axis: int, use_stack: bool
) -> tuple[Tensor, Tensor]:
    """The tensors, stacked or concatenated, and the length of each along the axis."""
    if not (shape or use_stack):
        raise ValueError("0-d tensors have no axis to join along; use stack")
    k, rows, extents = axis_of(axis, len(shape) + use_stack), _rows(table, len(shape)), []
    guards.require_at_least(count := rows.shape[0], 1, "there is nothing to join")
    rows = checked(rows, prim.narrow(rows, 1, 0, 1) > 0, ValueError, "an index was never written")
    for other, declared in enumerate(shape):
        if use_stack or other != k:
            rows, size = _common_size(rows, other, declared)
            extents.append(size)
    lengths = _column(rows, 0).like(1) if use_stack else _column(rows, 1 + k)
    ends = prim.cumsum(lengths, axis=0)
    before, after = sizes.product(extents[:k]), sizes.product(extents[k:])
    total = count if use_stack else prim.size_from(lengths.sum([0]))
    owner = prim.search(ends, prim.iota([total], 0), right=True).reshape([total, 1])
    stop, length, end = (select(x, owner, 0) for x in (_column(rows, 0) - 1, lengths, ends))
    outer, along, inner = (prim.iota([before, total, after], n) for n in range(3))
    places = stop + ((outer + 1 - before) * length + along - end) * after + inner
    joined = select(data, places, 0).reshape([*extents[:k], total, *extents[k:]])
    return joined, lengths.cast(DType.INT32)


def _as_array(array: Any, callee: str) -> Any:
    if not isinstance(array, list if process.dynamic else TensorArray):
        text = f"expected what create_array gives, but got {type(array).__name__}"
        raise error(TypeError, callee, text)
    return array


def _as_index(i: Any) -> Any:
    return i if isinstance(i, TensorBase) else to_tensor(i)


def create_array(dtype: Any, initialized_list: Sequence[Any] | None = None) -> Any:
    """A list of tensors of one dtype and rank, whose sizes may differ."""
    array: Any = [] if process.dynamic else TensorArray(as_dtype(dtype, "create_array"))
    for i, x in enumerate(initialized_list or ()):
        array_write(x, i, array)
    return array


def array_write(x: Any, i: Any, array: Any = None) -> Any:
    """Puts `x` at index `i`, in a new array if none is given, and returns the array."""
    if not isinstance(x, TensorBase):
        raise error(TypeError, "array_write", f"'x' must be a Tensor, but is {type(x).__name__}")
    array = _as_array(create_array(x.dtype) if array is None else array, "array_write")
    if not process.dynamic:
        array._write(x, _as_index(i))
    elif 0 <= (index := int(i)) <= len(array):
        array[index : index + 1] = [x]
    else:
        raise error(IndexError, "array_write", f"cannot write at {index} of {len(array)} tensors")
    return array


def array_read(array: Any, i: Any) -> Any:
    """The tensor at index `i`."""
    array = _as_array(array, "array_read")
    if not process.dynamic:
        return array._read(_as_index(i))
    if not -len(array) <= (index := int(i)) < len(array):
        text = f"index {index} is out of range for an array of length {len(array)}"
        raise error(IndexError, "array_read", text)
    return array[index]


def array_length(array: Any) -> Any:
    """An int in dygraph, and in a Program an int64 tensor of shape [1]."""
    array = _as_array(array, "array_length")
    return len(array) if process.dynamic else array._length()


def _taking_arrays(function: Callable[..., Any], use_stack: bool) -> Callable[..., Any]:
    def of_array(x: TensorArray, axis: int = 0, name: str | None = None) -> Any:
        return x._joined(axis, use_stack)[0]

    @functools.wraps(function)
    def join(*args: Any, **keywords: Any) -> Any:
        is_array = type(args[0] if args else keywords.get("x")) is TensorArray
        return (of_array if is_array else function)(*args, **keywords)

    return join


concat, stack = _taking_arrays(joining.concat, False), _taking_arrays(joining.stack, True)
