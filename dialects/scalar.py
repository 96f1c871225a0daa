"""Scalar arithmetic as Python formulas that emit `arith` and `math` ops.

The same formula serves a vector, whose lanes it treats alike.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import copysign
from typing import Any

from xdsl.dialects import arith, builtin, math, vector
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from oarlock.dialects import kernel
from oarlock.dialects.builder import building, insert
from oarlock.dialects.dtypes import DType, decode, encode

ELEMENT_TYPES: dict[DType, Any] = {
    DType.BOOL: builtin.i1,
    DType.UINT8: builtin.i8,
    DType.INT8: builtin.i8,
    DType.INT16: builtin.i16,
    DType.INT32: builtin.i32,
    DType.INT64: builtin.i64,
    DType.FLOAT16: builtin.f16,
    DType.BFLOAT16: builtin.bf16,
    DType.FLOAT32: builtin.f32,
    DType.FLOAT64: builtin.f64,
}
_DTYPES = {type: dtype for dtype, type in ELEMENT_TYPES.items()}  # i8 reads as signed

# For floats, for signed integers, and for unsigned ones with bool.
_BINARY: dict[str, tuple[Any, Any, Any]] = {
    "add": (arith.AddfOp, arith.AddiOp, arith.AddiOp),
    "sub": (arith.SubfOp, arith.SubiOp, arith.SubiOp),
    "mul": (arith.MulfOp, arith.MuliOp, arith.MuliOp),
    "div": (arith.DivfOp, arith.DivSIOp, arith.DivUIOp),
    "max": (arith.MaximumfOp, arith.MaxSIOp, arith.MaxUIOp),
    "min": (arith.MinimumfOp, arith.MinSIOp, arith.MinUIOp),
    "and": (None, arith.AndIOp, arith.AndIOp),
    "or": (None, arith.OrIOp, arith.OrIOp),
    "xor": (None, arith.XOrIOp, arith.XOrIOp),
    "shl": (None, arith.ShLIOp, arith.ShLIOp),
    "shr": (None, arith.ShRSIOp, arith.ShRUIOp),
    "lshr": (None, arith.ShRUIOp, arith.ShRUIOp),
}
_PREDICATES = {
    "eq": ("oeq", "eq", "eq"),
    "ne": ("une", "ne", "ne"),
    "lt": ("olt", "slt", "ult"),
    "le": ("ole", "sle", "ule"),
}
_COLUMN = {"f": 0, "i": 1, "u": 2, "b": 2}


@cache
def type_of(dtype: DType, lanes: int = 1) -> Attribute:
    element = ELEMENT_TYPES[dtype]
    return element if lanes == 1 else builtin.VectorType(element, [lanes])


def lanes_of(type: Attribute) -> int:
    return type.shape.data[0].data if isinstance(type, builtin.VectorType) else 1


def dtype_of(type: Attribute) -> DType:
    return _DTYPES[kernel.element_of(type)]


def _operator(name: str, swap: bool = False) -> Callable[[Scalar, Any], Scalar]:
    def method(self: Scalar, other: Any) -> Scalar:
        return self.like(other).binary(name, self) if swap else self.binary(name, other)

    return method


class Scalar:
    """An SSA value with its element type, which adds the sign that `arith` leaves out."""

    __slots__ = ("ssa", "dtype")

    def __init__(self, ssa: SSAValue, dtype: DType | None = None) -> None:
        self.ssa = ssa
        self.dtype = dtype or dtype_of(ssa.type)

    def like(self, value: Any) -> Scalar:
        """A number as a constant of this type."""
        if isinstance(value, Scalar):
            return value
        return constant(value, self.dtype, lanes_of(self.ssa.type))

    def _type(self, dtype: DType) -> Attribute:
        return type_of(dtype, lanes_of(self.ssa.type))

    def _converted(self, by: str, to: DType) -> Scalar:
        return Scalar(insert(kernel.ConvertOp.make([self.ssa], [self._type(to)], by=by)).result, to)

    def emit(self, op: type[Operation], *others: Any) -> Scalar:
        operands = [self.ssa, *(self.like(other).ssa for other in others)]
        made = insert(op.create(operands=operands, result_types=[self.ssa.type]))
        return Scalar(made.results[0], self.dtype)

    def binary(self, name: str, other: Any) -> Scalar:
        column = _COLUMN[self.dtype.kind]
        if name in _BINARY:
            return self.emit(_BINARY[name][column], other)
        operands, type = [self.ssa, self.like(other).ssa], self._type(DType.BOOL)
        compare = kernel.CompareOp.make(operands, [type], predicate=_PREDICATES[name][column])
        return Scalar(insert(compare).result)

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swap=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swap=True)  # integers truncate
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__, lshr = _operator("shl"), _operator("shr"), _operator("lshr")
    __lt__, __gt__ = _operator("lt"), _operator("lt", swap=True)
    __le__, __ge__ = _operator("le"), _operator("le", swap=True)
    eq, ne = _operator("eq"), _operator("ne")
    max, min = _operator("max"), _operator("min")  # NaN wins

    def __neg__(self) -> Scalar:
        return self.emit(arith.NegfOp) if self.dtype.is_float else 0 - self

    def __abs__(self) -> Scalar:
        return (
            self.emit(math.AbsFOp) if self.dtype.is_float else self.max(where(self < 0, -self, 0))
        )

    def __invert__(self) -> Scalar:
        return self ^ -1

    def sqrt(self) -> Scalar:
        return self.emit(math.SqrtOp)

    def fma(self, factor: Any, addend: Any) -> Scalar:
        """`self*factor + addend`, rounded once where the target can."""
        return self.emit(math.FmaOp, factor, addend)

    def copysign(self, sign: Scalar) -> Scalar:
        return self.emit(math.CopySignOp, sign)

    def bitcast(self, to: DType) -> Scalar:
        return self._converted("bitcast", to)

    def routine(self, name: str, *others: Scalar, **settings: Any) -> Scalar:
        """Calls one of the math routines that `expand-math` writes out."""
        operands = [self.ssa, *(other.ssa for other in others)]
        call = kernel.MathOp.make(operands, [self.ssa.type], routine=name, **settings)
        return Scalar(insert(call).result)

    def convert(self, to: DType) -> Scalar:
        """One conversion instruction. A float must be in the range of its integer type."""
        signed, grows = self.dtype.kind == "i", to.itemsize > self.dtype.itemsize
        if ELEMENT_TYPES[to] == ELEMENT_TYPES[self.dtype]:
            return Scalar(self.ssa, to)
        if self.dtype.is_float and to.is_float:
            return self._converted("fpext" if grows else "fptrunc", to)
        if self.dtype.is_float:
            return self._converted("fptosi", to)
        if to.is_float:
            return self._converted("sitofp" if signed else "uitofp", to)
        if grows or self.dtype is DType.BOOL:
            return self._converted("sext" if signed else "zext", to)
        return self._converted("trunc", to)


@lru_cache(maxsize=1024, typed=True)
def _literal(value: Any, sign: float, dtype: DType) -> Attribute:
    """`sign` is there to keep the two zeros apart in the cache."""
    if dtype.is_float:
        return builtin.FloatAttr(float(decode(encode(float(value), dtype))), ELEMENT_TYPES[dtype])
    return builtin.IntegerAttr(int(value), ELEMENT_TYPES[dtype], truncate_bits=True)


def constant(value: Any, dtype: DType, lanes: int = 1) -> Scalar:
    """A vector is a broadcast: xDSL prints some dense floats in hex, and reads them back wrong."""
    literal = _literal(value, copysign(1, value), dtype)
    op = arith.ConstantOp.create(result_types=[type_of(dtype)], properties={"value": literal})
    one = insert(op).result
    return Scalar(one if lanes == 1 else splat(one, lanes), dtype)


def splat(value: SSAValue, lanes: int) -> SSAValue:
    type = type_of(dtype_of(value.type), lanes)
    return insert(vector.BroadcastOp.create(operands=[value], result_types=[type])).vector


def where(condition: Scalar, a: Any, b: Any) -> Scalar:
    model = a if isinstance(a, Scalar) else b
    operands = [condition.ssa, model.like(a).ssa, model.like(b).ssa]
    op = insert(kernel.SelectOp.make(operands, [model.ssa.type]))
    return Scalar(op.result, model.dtype)


def rarely(
    condition: Scalar, compute: Callable[[], Sequence[Scalar]], usual: Sequence[Scalar]
) -> list[Scalar]:
    """`where(condition, compute(), usual)`, which skips `compute` when no lane needs it."""
    body = Block()
    with building(body):
        insert(kernel.YieldOp.make([value.ssa for value in compute()]))
    values = [value.ssa for value in usual]
    op = kernel.RarelyOp.make([condition.ssa, *values], [v.type for v in values], [Region(body)])
    return [Scalar(result) for result in insert(op).results]
