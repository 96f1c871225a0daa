"""The text of one LLVM function, and the formulas in it."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType, encode
from oarlock.dialects.errors import InternalError
from oarlock.dialects.sizes import Dim

_FLOATS = {DType.FLOAT32: "float", DType.FLOAT64: "double"}
_SHARED_SUMS = 12  # terms; remembering each partial sum of a longer one takes quadratic time


class Type(NamedTuple):
    """Half types are their bits, as i16."""

    dtype: DType
    lanes: int = 1

    def __str__(self) -> str:
        bits = 1 if self.dtype is DType.BOOL else 8 * self.dtype.itemsize
        return self.of(_FLOATS.get(self.dtype, f"i{bits}"))

    def of(self, element: str) -> str:
        """As many lanes of another element type."""
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    @property
    def suffix(self) -> str:
        """How the type is spelled in an intrinsic's name."""
        element = self.dtype.short if self.dtype in _FLOATS else str(Type(self.dtype))
        return element if self.lanes == 1 else f"v{self.lanes}{element}"


class Operand(NamedTuple):
    type: Type
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def literal(value: float, type: Type) -> Operand:
    if type.dtype in _FLOATS:
        text = "0x" + struct.pack(">d", float(encode(value, type.dtype))).hex()
    else:
        text = str(int(encode(value, type.dtype).view("uint16") if type.dtype.is_half else value))
    return Operand(type, text if type.lanes == 1 else f"splat ({Type(type.dtype)} {text})")


def integers(values: Iterable[int], element: str = "i32") -> str:
    items = [f"{element} {value}" for value in values]
    return f"<{len(items)} x {element}> <{', '.join(items)}>"


@dataclass
class _Scope:
    lines: list[str] = field(default_factory=list)
    formulas: dict[Dim, str] = field(default_factory=dict)
    frozen: dict[Dim, str] = field(default_factory=dict)


class Function:
    """Lines are kept by scope, so that a formula can still be added ahead of the loop it is in."""

    def __init__(self) -> None:
        self.scopes, self.freezes = [_Scope()], False
        self._depths: dict[str, int] = {}
        self._names = count()

    def name(self, hint: str = "v") -> str:
        return f"{hint}.{next(self._names)}"

    def line(self, text: str) -> None:
        self.scopes[-1].lines.append(f"  {text}")

    def label(self, name: str) -> None:
        self.scopes[-1].lines.append(f"{name}:")

    def enter(self, name: str) -> None:
        """Goes on in a new block."""
        self.line(f"br label %{name}")
        self.label(name)

    def let(self, expression: str, depth: int = -1) -> str:
        name = f"%{self.name()}"
        self.scopes[depth].lines.append(f"  {name} = {expression}")
        return name

    def value(self, type: Type, expression: str) -> Operand:
        return Operand(type, self.let(expression))

    def call(self, result: str, function: str, *arguments: object) -> str:
        """The text of a call to an intrinsic, which LLVM's parser declares by itself."""
        return f"call {result} @{function}({', '.join(map(str, arguments))})"

    def splat(self, x: Operand, lanes: int) -> Operand:
        type = Type(x.type.dtype, lanes)
        if not x.text.startswith("%"):
            return Operand(type, f"splat ({x})")
        first = self.value(type, f"insertelement {type} poison, {x}, i32 0")
        return self.shuffle(first, first, [0] * lanes)

    def shuffle(self, a: Operand, b: Operand, picks: Iterable[int]) -> Operand:
        picks = list(picks)
        return self.value(
            Type(a.type.dtype, len(picks)), f"shufflevector {a}, {b}, {integers(picks)}"
        )

    def unpack(self, x: Operand) -> list[Operand]:
        element, lanes = Type(x.type.dtype), range(x.type.lanes)
        if len(lanes) == 1:
            return [x]
        return [self.value(element, f"extractelement {x}, i32 {lane}") for lane in lanes]

    def pack(self, lanes: Sequence[Operand]) -> Operand:
        if len(lanes) == 1:
            return lanes[0]
        vector = Operand(Type(lanes[0].type.dtype, len(lanes)), "poison")
        for lane, x in enumerate(lanes):
            vector = self.value(vector.type, f"insertelement {vector}, {x}, i32 {lane}")
        return vector

    def count_lines(self) -> int:
        return sum(len(scope.lines) for scope in self.scopes)

    def text(self, header: str) -> str:
        return "\n".join([f"{header} {{", *self.scopes[0].lines, "}"])

    @contextmanager
    def scope(self) -> Iterator[list[str]]:
        """Yields the scope's lines, which join the outer ones when it ends."""
        self.scopes.append(_Scope())
        yield self.scopes[-1].lines
        inner = self.scopes.pop()
        self.scopes[-1].lines += inner.lines

    def define(self, symbol: str, text: str) -> None:
        self._depths[symbol] = len(self.scopes) - 1
        self.scopes[-1].formulas[sizes.symbol(symbol)] = text

    def _home(self, symbol: str) -> int:
        if symbol not in self._depths:
            raise InternalError(f"nothing defines the symbol {symbol}")
        return self._depths[symbol]

    def _depth(self, size: Dim) -> int:
        return max(map(self._home, sizes.symbols(size)), default=0)

    def formula(self, size: Dim) -> str:
        """An i64 operand. Each part is computed once, in the outermost scope that can."""
        if isinstance(size, int):
            return str(size)
        depth = self._depth(size)
        known = self.scopes[depth].formulas
        if size not in known:
            known[size] = self.let(self._expression(size, depth), depth)
        return known[size]

    def _operand(self, size: Dim, depth: int) -> str:
        """What comes from an outer loop is frozen, so that strength reduction takes it as given.

        Looking into it would take a third of LLVM's time, and move divisions into inner loops.
        """
        text, home = self.formula(size), self._depth(size)
        if isinstance(size, int) or home == depth or not self.freezes:
            return text
        frozen = self.scopes[home].frozen
        if size not in frozen:
            frozen[size] = self.let(f"freeze i64 {text}", home)
        return frozen[size]

    def _has(self, size: Dim) -> bool:
        return size in self.scopes[self._depth(size)].formulas

    def _addends(self, size: sizes.Size) -> tuple[Dim, Dim]:
        # The constant is added last, where it becomes part of an address.
        parts = [sizes.from_terms({monomial: f}) for monomial, f in size.terms.items()]
        parts.sort(key=lambda part: (isinstance(part, int), self._depth(part)))
        rest = size - parts[-1]
        if len(parts) <= _SHARED_SUMS or self._has(rest):
            return rest, parts[-1]
        # Cut at a power of two, sums that start alike share their first halves.
        cut = 1 << (len(parts) - 1).bit_length() - 1
        return sizes.total(parts[:cut]), sizes.total(parts[cut:])

    def _expression(self, size: sizes.Size, depth: int) -> str:
        def pair(a: Dim, b: Dim) -> str:
            return f"i64 {self._operand(a, depth)}, {self._operand(b, depth)}"

        if len(size.terms) > 1:
            return f"add {pair(*self._addends(size))}"
        ((monomial, factor),) = size.terms.items()
        if len(monomial) > 1 or factor != 1:
            *others, last = sorted(map(sizes.symbol, monomial), key=self._depth)
            return f"mul {pair(factor * sizes.product(others), last)}"
        (atom,) = monomial
        assert isinstance(atom, sizes.Applied)
        a, b = atom.args
        if atom.function in ("max", "min"):
            return self.call(
                "i64", f"llvm.s{atom.function}.i64", *(f"i64 {self.formula(x)}" for x in (a, b))
            )
        if atom.function == "broadcast":
            stretches = self.let(f"icmp eq {pair(a, 1)}", depth)
            return f"select i1 {stretches}, i64 {self.formula(b)}, i64 {self.formula(a)}"
        if atom.function != "floordiv":
            raise InternalError(f"{atom} has no LLVM form")
        return self._floordiv(a, b, depth)

    def _floordiv(self, a: Dim, b: Dim, depth: int) -> str:
        top, bottom = self.formula(a), self.formula(b)
        if not isinstance(b, int):
            by_zero = self.let(f"icmp eq i64 {bottom}, 0", depth)
            top = self.let(f"select i1 {by_zero}, i64 0, i64 {top}", depth)
            bottom = self.let(f"select i1 {by_zero}, i64 1, i64 {bottom}", depth)
        if sizes.nonnegative(a) and sizes.nonnegative(b):
            return f"udiv i64 {top}, {bottom}"
        quotient = self.let(f"sdiv i64 {top}, {bottom}", depth)
        rest = self.let(f"srem i64 {top}, {bottom}", depth)
        signs = self.let(f"xor i64 {rest}, {bottom}", depth)
        minus_one = self.let(f"ashr i64 {signs}, 63", depth)
        exact = self.let(f"icmp eq i64 {rest}, 0", depth)
        return (
            f"add i64 {quotient}, {self.let(f'select i1 {exact}, i64 0, i64 {minus_one}', depth)}"
        )
