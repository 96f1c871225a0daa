"""The instructions for arithmetic on scalars and vectors. Every target shares them."""

from __future__ import annotations

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from oarlock.compiler.llvm.function import Function, Operand, Type, literal
from oarlock.dialects import kernel
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import InternalError
from oarlock.dialects.scalar import dtype_of, lanes_of

_INSTRUCTIONS = {
    "arith.addf": "fadd",
    "arith.subf": "fsub",
    "arith.mulf": "fmul",
    "arith.divf": "fdiv",
    "arith.negf": "fneg",
    "arith.addi": "add",
    "arith.subi": "sub",
    "arith.muli": "mul",
    "arith.divsi": "sdiv",
    "arith.divui": "udiv",
    "arith.andi": "and",
    "arith.ori": "or",
    "arith.xori": "xor",
    "arith.shli": "shl",
    "arith.shrsi": "ashr",
    "arith.shrui": "lshr",
}
_INTRINSICS = {
    "arith.maxsi": "smax",
    "arith.minsi": "smin",
    "arith.maxui": "umax",
    "arith.minui": "umin",
    "math.absf": "fabs",
    "math.copysign": "copysign",
    "math.fma": "fmuladd",
    "math.sqrt": "sqrt",
}
_EXTREMA = {"arith.maximumf": "max", "arith.minimumf": "min"}


def llvm_type(type: Attribute) -> Type:
    return Type(dtype_of(type), lanes_of(type))


def intrinsic(f: Function, name: str, *operands: Operand) -> Operand:
    type = operands[0].type
    return f.value(type, f.call(str(type), f"llvm.{name}.{type.suffix}", *operands))


def combined(f: Function, combine: str, a: Operand, b: Operand) -> Operand:
    """One step of a reduction."""
    type, is_float = a.type, a.type.dtype.is_float
    if combine in ("sum", "prod"):
        instruction = "f" * is_float + ("add" if combine == "sum" else "mul")
        return f.value(type, f"{instruction} {a}, {b.text}")
    if not is_float:
        return intrinsic(f, f"s{combine}", a, b)
    # The first select is x86's own max or min, which gives `b` for any NaN. `llvm.maximum` also
    # orders the zeros, and is slower for it.
    truth = Type(DType.BOOL, type.lanes)
    wins = f.value(truth, f"fcmp {'ogt' if combine == 'max' else 'olt'} {a}, {b.text}")
    best = f.value(type, f"select {wins}, {a}, {b}")
    is_nan = f.value(truth, f"fcmp uno {a}, {a.text}")
    return f.value(type, f"select {is_nan}, {a}, {best}")


def precedes(f: Function, a: Operand, b: Operand, or_equal: bool) -> Operand:
    """`a < b` or `a <= b`, with NaN as the greatest."""
    truth = Type(DType.BOOL, a.type.lanes)
    if not a.type.dtype.is_float:
        return f.value(truth, f"icmp {'sle' if or_equal else 'slt'} {a}, {b.text}")
    ordered = f.value(truth, f"fcmp {'ole' if or_equal else 'ult'} {a}, {b.text}")
    if or_equal:
        return f.value(truth, f"or {ordered}, {f.let(f'fcmp uno {b}, {b.text}')}")
    return f.value(truth, f"and {ordered}, {f.let(f'fcmp ord {a}, {a.text}')}")


def _reduce_lanes(f: Function, op: vector.ReductionOp, x: Operand) -> Operand:
    kind = str(op.kind.data)
    combine = {"add": "sum", "mul": "prod"}.get(kind, kind[:3])
    while x.type.lanes > 2:
        half = x.type.lanes // 2
        x = combined(
            f, combine, f.shuffle(x, x, range(half)), f.shuffle(x, x, range(half, 2 * half))
        )
    return combined(f, combine, *f.unpack(x))


def _convert(f: Function, instruction: str, x: Operand, type: Type) -> Operand:
    half = type.of("half")
    if instruction == "fpext" and x.type.dtype is DType.FLOAT16:
        return f.value(type, f"fpext {half} {f.let(f'bitcast {x} to {half}')} to {type}")
    if instruction == "fptrunc" and type.dtype is DType.FLOAT16:
        return f.value(type, f"bitcast {half} {f.let(f'fptrunc {x} to {half}')} to {type}")
    return f.value(type, f"{instruction} {x} to {type}")


def emit_arithmetic(f: Function, op: Operation, operands: list[Operand]) -> Operand:
    name, type = op.name, llvm_type(op.results[0].type)
    if name in _INSTRUCTIONS:
        return f.value(type, f"{_INSTRUCTIONS[name]} {type} {', '.join(x.text for x in operands)}")
    if name in _INTRINSICS:
        return intrinsic(f, _INTRINSICS[name], *operands)
    if isinstance(op, kernel.ConvertOp):
        return _convert(f, op.setting("by"), operands[0], type)
    if name in _EXTREMA:
        return combined(f, _EXTREMA[name], *operands)
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr | IntegerAttr):
        return literal(op.value.value.data, type)
    if isinstance(op, kernel.CompareOp):
        (a, b), predicate = operands, op.setting("predicate")
        return f.value(
            type, f"{'f' if a.type.dtype.is_float else 'i'}cmp {predicate} {a}, {b.text}"
        )
    if isinstance(op, kernel.SelectOp):
        return f.value(type, f"select {', '.join(map(str, operands))}")
    if isinstance(op, vector.BroadcastOp):
        return f.splat(operands[0], type.lanes)
    if isinstance(op, vector.ReductionOp):
        return _reduce_lanes(f, op, operands[0])
    raise InternalError(f"{name} has no LLVM form")
