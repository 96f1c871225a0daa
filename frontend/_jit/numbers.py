"""Python numbers that depend on tensors, such as a count of turns.

Each is a 0-d tensor of a wide dtype, which mixes with other tensors as a number does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.tensor import Tensor
from oarlock._ops import creation
from oarlock._static.program import Variable
from oarlock.dialects.dtypes import DType

DTYPES = {bool: DType.BOOL, int: DType.INT64, float: DType.FLOAT64}
_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
_OTHERS = ["eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "rand", "ror", "rxor"]


class Numeric(TensorBase):
    __slots__ = ()
    _is_number = True


class _NumericTensor(Numeric, Tensor):
    pass


class _NumericVariable(Numeric, Variable):
    def __index__(self) -> int:
        text = "Python needs a number that only the run can tell; use a `for` statement for a loop"
        raise error(TypeError, "to_static", f"{text}, or fix that size in input_spec")


def numeric(x: Any) -> Any:
    """Marks a new tensor."""
    x.__class__ = _NumericTensor if isinstance(x, Tensor) else _NumericVariable
    return x


def converted(x: Any, kind: type) -> Any:
    """`kind(x)` of a number, or of a tensor of one element."""
    if not isinstance(x, TensorBase):
        return numeric(creation.full([], kind(x), DTYPES[kind]))
    x = x.detach().cast(DTYPES[kind])
    return numeric(x.reshape([]).clone() if x.ndim else x)


def _operator(name: str, is_arithmetic: bool) -> Callable[..., Any]:
    plain = getattr(TensorBase, name)

    def method(self: Any, other: Any) -> Any:
        if isinstance(other, TensorBase) and not isinstance(other, Numeric):
            dtype = other.dtype
            if _RANKS[self.dtype.kind] > _RANKS[dtype.kind]:
                dtype = DType.FLOAT32 if self.dtype.is_float else DType.INT64
            return plain(self.cast(dtype), other)
        if not isinstance(other, Numeric | int | float):
            return plain(self, other)
        if "truediv" in name or isinstance(other, float):
            self = self.cast(DType.FLOAT64)
        elif is_arithmetic and self.dtype is DType.BOOL:
            self = self.cast(DType.INT64)
        return numeric(plain(self, other))

    return method


for _name in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHERS]:
    setattr(Numeric, f"__{_name}__", _operator(f"__{_name}__", _name not in _OTHERS))
setattr(Numeric, "__neg__", lambda self: numeric(self.neg()))  # noqa: B010
setattr(Numeric, "__abs__", lambda self: numeric(self.abs()))  # noqa: B010
