"""The instructions that the threads of a warp do together. All of them work on 32-bit words."""

from __future__ import annotations

from oarlock.compiler.gpu.memory import SHARED
from oarlock.compiler.llvm.function import Function, Operand, Type
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_WORD = Type(DType.INT32)


def _words(f: Function, x: Operand) -> list[Operand]:
    words = Type(DType.INT32, x.type.lanes * x.type.dtype.itemsize // 4)
    return f.unpack(f.value(words, f"bitcast {x} to {words}"))


def _from_words(f: Function, words: list[Operand], type: Type) -> Operand:
    return f.value(type, f"bitcast {f.pack(words)} to {type}")


def _several(f: Function, type: Type, count: int, name: str, *arguments: object) -> list[Operand]:
    """Calls an intrinsic that has `count` results."""
    struct = "{" + ", ".join([str(type)] * count) + "}"
    results = f.let(f.call(struct, f"llvm.nvvm.{name}", *arguments))
    return [f.value(type, f"extractvalue {struct} {results}, {k}") for k in range(count)]


def shuffle(f: Function, x: Operand, distance: int) -> Operand:
    def moved(word: Operand) -> Operand:
        arguments = "i32 -1", word, f"i32 {distance}", "i32 31"
        return f.value(_WORD, f.call("i32", "llvm.nvvm.shfl.sync.bfly.i32", *arguments))

    return _from_words(f, list(map(moved, _words(f, x))), x.type)


def load_matrices(f: Function, type: Type, buffer: str, at: Dim, transposed: bool) -> Operand:
    row = f.let(f"getelementptr {Type(type.dtype)}, {SHARED} {buffer}, i64 {f.formula(at)}")
    count = type.lanes // 2
    name = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' if transposed else ''}.b16.p3"
    return _from_words(f, _several(f, _WORD, count, name, f"{SHARED} {row}"), type)


def mma(f: Function, a: Operand, b: Operand, upper: Operand, lower: Operand) -> list[Operand]:
    words = [*_words(f, a), *_words(f, b)]
    name, factors = "bf16", list(map(str, words))
    if a.type.dtype is DType.FLOAT16:  # LLVM names this one after the types of its sums
        pair = "<2 x half>"
        name, factors = "f32.f32", [f"{pair} {f.let(f'bitcast {x} to {pair}')}" for x in words]
    old = [*f.unpack(upper), *f.unpack(lower)]
    new = _several(f, old[0].type, 4, f"mma.m16n8k16.row.col.{name}", *factors, *old)
    return [f.pack(new[:2]), f.pack(new[2:])]
