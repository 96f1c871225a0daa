"""What each PTX instruction computes, after NVIDIA's "Parallel Thread Execution ISA".

An instruction becomes a small native function when it is first seen:
`void handler(ptr registers, ptr slots, ptr memory)`. A register is a 64-bit word.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property
from itertools import product
from typing import Any

from llvmlite import ir

from oarlock.runtime.gpu.driver import GpuError
from oarlock.runtime.linking import link
from oarlock.runtime.machines import host_machine, object_code

# The first slots. The scheduler keeps a thread's place in one, and the number of slots in another.
SPECIAL = ["%place", "%ctaid.x", "%slots", "%tid.x"]

_WORD, _POINTER = ir.IntType(64), ir.PointerType()
_FLOATS = {"f16": ir.HalfType(), "f32": ir.FloatType(), "f64": ir.DoubleType()}
_TYPE = re.compile(r"pred|[bsuf]\d+(x2)?")
# Any other modifier changes the result in a way that is not emulated, and is refused.
_MODIFIERS = {"rn", "rzi", "lo", "hi", "wide", "NaN", "l", "r", "wrap", "v2", "v4", "max"}
_MODIFIERS |= {"global", "shared", "nc", "relaxed", "gpu", "trans", "bf16"}
_ONLY_IN = {"x2": "cvt", "bf16": "mma"}
_MOVES = {"mov", "selp", "copysign"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RELATIONS |= {f"{name}u": sign for name, sign in _RELATIONS.items()} | {"num": "ord", "nan": "uno"}


def _bits(type: str) -> int:
    return 1 if type == "pred" else int(type[1:].removesuffix("x2")) << type.endswith("x2")


class _Instruction:
    """Builds one handler. Operand 0 is the result, as in PTX's text."""

    def __init__(self, opcode: str) -> None:
        self.name, *parts = opcode.split(".")
        self.types = [part for part in parts if _TYPE.fullmatch(part)]
        self.modifiers = [part for part in parts if part not in self.types]
        known = {*_MODIFIERS, *_RELATIONS}.issuperset(self.modifiers) and self.types
        if not (known and self.name in _MEANINGS) or any(
            part in opcode and self.name != name for part, name in _ONLY_IN.items()
        ):
            raise GpuError(f"the emulator does not know the instruction {opcode}")
        self.type = self.types[-1]
        self.bits, self.is_float, self.is_signed = (
            _bits(self.type),
            self.type[0] == "f",
            self.type[0] == "s",
        )
        self.count = next((int(x[1]) for x in self.modifiers if x in ("v2", "v4")), 1)
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [_POINTER] * 3), "run")
        self.registers, self.slots, self.memory = function.args
        self.b = ir.IRBuilder(function.append_basic_block())
        if (result := _MEANINGS[self.name](self)) is not None:
            self.write(0, self.with_canonical_nan(result, self.types[0]), self.types[0])
        self.b.ret_void()

    def with_canonical_nan(self, value: Any, type: str) -> Any:
        """Below 64 bits, a GPU's arithmetic keeps neither a NaN's sign nor its payload."""
        if self.name in _MOVES or type not in ("f16", "f32"):
            return value
        word = ir.IntType(_bits(type))
        is_nan = self.b.fcmp_unordered("uno", value, value)
        return self.b.select(is_nan, word((1 << word.width - 1) - 1), self.b.bitcast(value, word))

    def element(self, array: Any, position: Any, type: Any = _WORD) -> Any:
        position = _WORD(position) if isinstance(position, int) else position
        return self.b.gep(array, [position], source_etype=type)

    def _word(self, array: Any, position: Any) -> Any:
        return self.b.load(self.element(array, position), typ=_WORD)

    def _register(self, operand: int) -> Any:
        return self.element(self.registers, self._word(self.slots, operand))

    @cached_property
    def lane(self) -> Any:
        """The thread's number in its warp."""
        return self.b.and_(self._word(self.registers, SPECIAL.index("%tid.x")), _WORD(31))

    def read_in(self, lane: Any, operand: Any) -> Any:
        """The word that another thread of the warp has."""
        slots = self._word(self.registers, SPECIAL.index("%slots"))
        theirs = self.element(self.registers, self.b.mul(self.b.sub(lane, self.lane), slots))
        return self._word(theirs, self._word(self.slots, operand))

    def read(self, operand: int, type: str = "") -> Any:
        type = type or self.type
        value = self.resize(self.b.load(self._register(operand), typ=_WORD), _bits(type))
        return self.b.bitcast(value, _FLOATS[type]) if type in _FLOATS else value

    def sources(self, count: int) -> list[Any]:
        return [self.read(operand) for operand in range(1, count + 1)]

    def write(self, operand: int, value: Any, type: str = "b") -> None:
        """A signed value fills a wider register with its sign."""
        if not isinstance(value.type, ir.IntType):
            value = self.b.bitcast(value, ir.IntType(_bits(type)))
        self.b.store(self.resize(value, 64, type[0] == "s"), self._register(operand))

    def resize(self, value: Any, bits: int, signed: bool = False) -> Any:
        change = self.b.trunc if bits < value.type.width else self.b.sext if signed else self.b.zext
        return change(value, ir.IntType(bits))

    def call(self, name: str, *arguments: Any, result: Any = None) -> Any:
        types = [x.type for x in arguments]
        signature = ir.FunctionType(result or types[0], types)
        suffixes = [result, types[0]] if result else types[:1]
        return self.b.call(
            self.module.declare_intrinsic(f"llvm.{name}", suffixes, signature), arguments
        )

    def pick(self, of_floats: str, of_signed: str, of_unsigned: str) -> str:
        return of_floats if self.is_float else of_signed if self.is_signed else of_unsigned


def _binary(of_floats: str, of_integers: str) -> Callable[[_Instruction], Any]:
    return lambda x: getattr(x.b, x.pick(of_floats, of_integers, of_integers))(*x.sources(2))


def _multiply(x: _Instruction) -> Any:
    if x.is_float:
        return x.b.fmul(*x.sources(2))
    whole = x.b.mul(*(x.resize(source, 2 * x.bits, x.is_signed) for source in x.sources(2)))
    if "wide" in x.modifiers:
        return whole
    return x.resize(x.b.lshr(whole, whole.type(x.bits if "hi" in x.modifiers else 0)), x.bits)


def _multiply_add(x: _Instruction) -> Any:
    product = _multiply(x)
    return x.b.add(product, x.read(3, f"b{product.type.width}"))


def _divide(x: _Instruction) -> Any:
    """Where PTX leaves the result open, the host must not trap."""
    a, b = x.sources(2)
    if x.is_float:
        return x.b.fdiv(a, b)
    traps = x.b.icmp_signed("==", b, b.type(0))
    if x.is_signed:
        least = x.b.icmp_signed("==", a, a.type(-1 << x.bits - 1))
        traps = x.b.or_(traps, x.b.and_(least, x.b.icmp_signed("==", b, b.type(-1))))
    return getattr(x.b, x.pick("", "s", "u") + x.name)(a, x.b.select(traps, b.type(1), b))


def _extremum(x: _Instruction) -> Any:
    of_floats = f"{x.name}imum" if "NaN" in x.modifiers else f"{x.name}imumnum"
    return x.call(x.pick(of_floats, f"s{x.name}", f"u{x.name}"), *x.sources(2))


def _shift(x: _Instruction) -> Any:
    """A distance beyond the width counts as the width."""
    value, distance = x.resize(x.read(1), 128, x.is_signed), x.resize(x.read(2, "u32"), 128)
    shift = x.b.shl if x.name == "shl" else x.b.ashr
    return x.resize(shift(value, x.call("umin", distance, distance.type(x.bits))), x.bits)


def _funnel_shift(x: _Instruction) -> Any:
    low, high, distance = x.sources(3)
    return x.call(f"fsh{x.modifiers[0]}", high, low, distance)


def _extract_field(x: _Instruction) -> Any:
    start, length = (x.resize(x.read(operand, "u8"), 512) for operand in (2, 3))
    field = x.b.ashr(x.resize(x.read(1), 512, x.is_signed), start)
    spare = x.b.sub(length.type(512), length)
    return x.resize((x.b.ashr if x.is_signed else x.b.lshr)(x.b.shl(field, spare), spare), x.bits)


def _permute(x: _Instruction) -> Any:
    """Each nibble picks one of eight bytes, or with its top bit, that byte's sign."""
    b, (low, high, picks) = x.b, (x.resize(source, 64) for source in x.sources(3))
    both, result = b.or_(low, b.shl(high, _WORD(32))), _WORD(0)
    for position in range(4):
        pick = b.lshr(picks, _WORD(4 * position))
        byte = x.resize(b.lshr(both, b.mul(b.and_(pick, _WORD(7)), _WORD(8))), 8)
        byte = b.select(x.resize(b.lshr(pick, _WORD(3)), 1), b.ashr(byte, byte.type(7)), byte)
        result = b.or_(result, b.shl(x.resize(byte, 64), _WORD(8 * position)))
    return result


def _compare(x: _Instruction) -> None:
    relation = x.modifiers[0]
    of_floats = "fcmp_unordered" if relation.endswith("u") else "fcmp_ordered"
    compare = getattr(x.b, x.pick(of_floats, "icmp_signed", "icmp_unsigned"))
    x.write(0, compare(_RELATIONS[relation], *x.sources(2)))


def _convert(x: _Instruction) -> Any:
    to, value = x.types[0], x.read(1)
    if to == "f16x2":
        return _join(
            x, [x.b.bitcast(x.b.fptrunc(x.read(k), _FLOATS["f16"]), ir.IntType(16)) for k in (2, 1)]
        )
    if to not in _FLOATS and x.is_float:
        saturated = "fptosi.sat" if to[0] == "s" else "fptoui.sat"
        return x.call(saturated, value, result=ir.IntType(_bits(to)))
    if to not in _FLOATS:
        return x.resize(value, _bits(to), x.is_signed)
    if "rzi" in x.modifiers:
        return x.call("trunc", value)
    resized = "fpext" if _bits(to) > x.bits else "fptrunc"
    return getattr(x.b, x.pick(resized, "sitofp", "uitofp"))(value, _FLOATS[to])


def _join(x: _Instruction, parts: list[Any]) -> Any:
    result = _WORD(0)
    for position, part in enumerate(parts):
        result = x.b.or_(result, x.b.shl(x.resize(part, 64), _WORD(position * part.type.width)))
    return result


def _pack(x: _Instruction) -> Any:
    return _join(x, [x.read(1 + k, f"b{x.bits // x.count}") for k in range(x.count)])


def _unpack(x: _Instruction) -> None:
    whole, bits = x.read(x.count), x.bits // x.count
    for k in range(x.count):
        x.write(k, x.resize(x.b.lshr(whole, whole.type(k * bits)), bits))


def _load(x: _Instruction) -> None:
    type = ir.IntType(x.bits)
    for k in range(x.count):
        x.write(k, x.b.load(x.element(x.memory, k, type), typ=type), x.type)


def _store(x: _Instruction) -> None:
    for k in range(x.count):
        x.b.store(x.read(k, f"b{x.bits}"), x.element(x.memory, k, ir.IntType(x.bits)))


def _atomic_max(x: _Instruction) -> Any:
    """Threads run one at a time, so any instruction is atomic."""
    old = x.b.load(x.memory, typ=ir.IntType(x.bits))
    x.b.store(x.call(x.pick("", "smax", "umax"), old, x.read(1)), x.memory)
    return old


def _absolute(x: _Instruction) -> Any:
    value = x.read(1)
    return x.call("fabs", value) if x.is_float else x.call("smax", value, x.b.neg(value))


def _butterfly(x: _Instruction) -> Any:
    return x.read_in(x.b.xor(x.lane, x.resize(x.resize(x.read(2), 5), 64)), 1)


def _sum(x: _Instruction, value: Any, factor: int, addend: Any) -> Any:
    return x.b.add(x.b.mul(value, _WORD(factor)), _WORD(addend) if type(addend) is int else addend)


def _divmod(x: _Instruction, value: Any, divisor: int) -> tuple[Any, Any]:
    return x.b.udiv(value, _WORD(divisor)), x.b.urem(value, _WORD(divisor))


def _load_matrices(x: _Instruction) -> None:
    """Thread `8*j + r` has loaded row `r` of matrix `j`, as four words.

    Thread `4*g + t` gets elements `2*t` and `2*t + 1` of row `g`, or with `trans`, of column `g`.
    """
    g, t = _divmod(x, x.lane, 4)

    def element(matrix: int, row: Any, column: Any) -> Any:
        word, half = _divmod(x, column, 2)
        pair = x.read_in(_sum(x, row, 1, 8 * matrix), _sum(x, word, 1, x.count))
        return x.resize(x.b.lshr(pair, _sum(x, half, 16, 0)), 16)

    order = -1 if "trans" in x.modifiers else 1
    for j in range(x.count):
        x.write(j, _join(x, [element(j, *(g, _sum(x, t, 2, k))[::order]) for k in (0, 1)]))


def _multiply_matrices(x: _Instruction) -> None:
    """`mma.m16n8k16`, whose operands are D, A, B and C, in 4, 4, 2 and 4 registers.

    Thread `4*g + t` has the columns `2*t` and `2*t + 1` of the rows `g` and `g + 8` of C and D.
    Of A and B's transpose it has the same, and then that again from eight columns further.
    PTX leaves the order and the rounding of the sum open. Here it is done in float64.
    """
    (g, t), wide = _divmod(x, x.lane, 4), _FLOATS["f64"]

    @cache
    def element(operand: int, row: Any, k: int) -> Any:
        pair = x.read_in(_sum(x, row, 4, k % 8 // 2), operand)
        bits = x.resize(x.b.lshr(pair, _WORD(k % 2 * 16)), 16)
        if "bf16" in x.modifiers:
            value = x.b.bitcast(x.b.shl(x.resize(bits, 32), ir.IntType(32)(16)), _FLOATS["f32"])
        else:
            value = x.b.bitcast(bits, _FLOATS["f16"])
        return x.b.fpext(value, wide)

    for result, (lower, column) in enumerate(product((0, 1), [_sum(x, t, 2, k) for k in (0, 1)])):
        total = x.b.fpext(x.read(10 + result), wide)
        for k in range(16):
            a, b = element(4 + lower + k // 8 * 2, g, k), element(8 + k // 8, column, k)
            total = x.b.fadd(total, x.b.fmul(a, b))
        x.write(result, x.with_canonical_nan(x.b.fptrunc(total, _FLOATS["f32"]), "f32"))


_MEANINGS: dict[str, Callable[[_Instruction], Any]] = {
    "mov": lambda x: x.read(1),
    "add": _binary("fadd", "add"),
    "sub": _binary("fsub", "sub"),
    "and": _binary("", "and_"),
    "or": _binary("", "or_"),
    "xor": _binary("", "xor"),
    "not": lambda x: x.b.not_(x.read(1)),
    "neg": lambda x: (x.b.fneg if x.is_float else x.b.neg)(x.read(1)),
    "abs": _absolute,
    "mul": _multiply,
    "mad": _multiply_add,
    "fma": lambda x: x.call("fma", *x.sources(3)),
    "div": _divide,
    "rem": _divide,
    "rcp": lambda x: x.b.fdiv(_FLOATS[x.type](1), x.read(1)),
    "sqrt": lambda x: x.call("sqrt", x.read(1)),
    "copysign": lambda x: x.call("copysign", x.read(2), x.read(1)),  # PTX has the sign first
    "min": _extremum,
    "max": _extremum,
    "shl": _shift,
    "shr": _shift,
    "shf": _funnel_shift,
    "bfe": _extract_field,
    "prmt": _permute,
    "setp": _compare,
    "selp": lambda x: x.b.select(x.read(3, "pred"), *x.sources(2)),
    "cvt": _convert,
    "pack": _pack,  # these two are `mov` with braces
    "unpack": _unpack,
    "ld": _load,
    "st": _store,
    "atom": _atomic_max,
    "shfl": _butterfly,  # these three run once the whole warp has reached them
    "ldmatrix": _load_matrices,
    "mma": _multiply_matrices,
}


@cache
def handler(opcode: str) -> int:
    """The function's address. It stays loaded for good."""
    library = link(object_code(str(_Instruction(opcode).module), host_machine()), "run")
    library.detach()
    return library["run"]
