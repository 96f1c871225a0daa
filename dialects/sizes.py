"""Symbolic sizes and indices: integer polynomials over symbols and a few functions.

Arithmetic keeps one normal form, so `==` compares structure and a result with no symbol left is
a plain `int`. Symbols stand for integers of at least zero. A remainder is written
`a - b*floordiv(a, b)`, which lets an index that was split into digits add up to itself again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, TypeAlias

Dim: TypeAlias = "int | Size"
Shape: TypeAlias = "tuple[Dim, ...]"
Monomial: TypeAlias = tuple[str, ...]  # sorted atoms: symbol names and `Applied` functions

# Schedules take an unknown size to be about this large. Results never depend on the guess.
TYPICAL_SIZE = 512

# Passes ask the same about the same sizes again and again.
_remembered = lru_cache(maxsize=1 << 14, typed=True)


class Applied(str):
    """A function of two sizes. It is its own text, so that it sorts and hashes as a name does."""

    function: str
    args: tuple[Dim, Dim]

    def __new__(cls, function: str, a: Dim, b: Dim) -> Applied:
        self = super().__new__(cls, f"{function}({a}, {b})")
        self.function, self.args = function, (a, b)
        return self


class Size:
    """A polynomial with at least one symbol in it."""

    __slots__ = ("terms", "symbols", "_hash")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))
        self.symbols = frozenset().union(*map(_symbols_of, terms))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Size and self.terms == other.terms

    def __bool__(self) -> bool:
        raise TypeError(f"{self} is symbolic: branch on it through `guards`")

    def __add__(self, other: Dim) -> Dim:
        return _sum(self, other) if isinstance(other, (int, Size)) else NotImplemented

    def __mul__(self, other: Dim) -> Dim:
        return _product(self, other) if isinstance(other, (int, Size)) else NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * floordiv(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * floordiv(other, self)

    def __repr__(self) -> str:
        text = ""
        for monomial, factor in sorted(self.terms.items(), key=lambda t: (not t[0], t[0])):
            shown = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            text += (" - " if factor < 0 else " + ") + "*".join([*shown, *monomial])
        return text[3:] if text[1] == "+" else "-" + text[3:]


@_remembered
def _sum(a: Size, b: Dim) -> Dim:
    return total((a, b))


@_remembered
def _product(a: Size, b: Dim) -> Dim:
    product: dict[Monomial, int] = {}
    for left, x in a.terms.items():
        for right, y in terms(b).items():
            monomial = tuple(sorted(left + right)) if right else left
            product[monomial] = product.get(monomial, 0) + x * y
    return from_terms(product)


@_remembered
def _symbols_of(monomial: Monomial) -> frozenset[str]:
    parts = (symbols(*atom.args) if isinstance(atom, Applied) else {atom} for atom in monomial)
    return frozenset().union(*parts)


@_remembered
def symbol(atom: str) -> Size:
    return Size({(atom,): 1})


def name_of(size: Dim) -> str | None:
    """The symbol's name, if `size` is a symbol and nothing more."""
    if isinstance(size, Size) and len(size.symbols) == 1:
        (name,) = size.symbols
        if size.terms == {(name,): 1}:
            return name
    return None


def symbols(*sizes: Dim) -> frozenset[str]:
    found = [size.symbols for size in sizes if type(size) is Size]
    return found[0] if len(found) == 1 else frozenset().union(*found)


def late(*sizes: Dim) -> frozenset[str]:
    """Their symbols that get a value only during a run: `r0`, `r1` and so on."""
    return frozenset(name for name in symbols(*sizes) if name[0] == "r" and name[1:].isdigit())


def late_symbols(taken: Iterable[str] = ()) -> Iterator[Size]:
    """All but those that are taken."""
    names = set(taken)
    return (symbol(name) for k in count() if (name := f"r{k}") not in names)


def terms(size: Dim) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Size) else {(): size} if size else {}


def count_functions(size: Dim) -> int:
    """The most that one of its factors holds."""
    return max((atom.count("(") for monomial in terms(size) for atom in monomial), default=0)


@_remembered
def count_levels(size: Dim) -> int:
    """How deep its functions nest."""
    functions = (atom for monomial in terms(size) for atom in monomial if isinstance(atom, Applied))
    return max((1 + count_levels(arg) for atom in functions for arg in atom.args), default=0)


def from_terms(parts: Mapping[Monomial, int]) -> Dim:
    kept = {monomial: factor for monomial, factor in parts.items() if factor}
    return Size(kept) if any(kept) else kept.get((), 0)


def total(sizes: Iterable[Dim]) -> Dim:
    parts: dict[Monomial, int] = {}
    for size in sizes:
        for monomial, factor in terms(size).items():
            parts[monomial] = parts.get(monomial, 0) + factor
    return from_terms(parts)


def product(sizes: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for size in sizes:
        result = result * size
    return result


@_remembered
def long_division(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """A quotient and a rest with `a == quotient*b + rest`, for `b != 0`."""
    lead, lead_factor = max(terms(b).items(), key=lambda term: (len(term[0]), term[0]))
    quotient: Dim = 0
    while True:
        step = {}
        for monomial, factor in terms(a).items():
            if factor % lead_factor == 0 and all(monomial.count(x) >= lead.count(x) for x in lead):
                left = list(monomial)
                for atom in lead:
                    left.remove(atom)
                step[tuple(left)] = factor // lead_factor
        if not step:
            return quotient, a
        quotient, a = quotient + from_terms(step), a - from_terms(step) * b


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b` if the division leaves nothing for any value of the symbols."""
    if b == 0:
        return None
    quotient, rest = long_division(a, b)
    return quotient if rest == 0 else None


@_remembered
def floordiv(a: Dim, b: Dim) -> Dim:
    """Rounds down. Dividing by zero gives zero, which only an empty tensor ever asks for."""
    if a == 0 or b == 0:
        return 0
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if isinstance(b, int) and b < 0:
        return floordiv(-a, -b)
    quotient, rest = long_division(a, b)
    if isinstance(rest, int) and (rest == 0 or isinstance(b, int)):
        return quotient + floordiv(rest, b)
    if not nonnegative(rest):
        quotient, rest = 0, a
    if isinstance(b, int) and (nested := _one_division(rest, b)) is not None:
        return quotient + nested
    common = math.gcd(*terms(rest).values(), *terms(b).values())
    rest, b = long_division(rest, common)[0], long_division(b, common)[0]
    return quotient + symbol(Applied("floordiv", rest, b))


def _one_division(a: Dim, b: int) -> Dim | None:
    """`(x // d + c) // b` is `(x + c*d) // (d*b)`. Each strided layer would add a division."""
    match [term for term in terms(a).items() if term[0]]:
        case [((Applied(function="floordiv", args=(x, int(d))),), 1)] if d > 0:
            return floordiv(x + terms(a).get((), 0) * d, d * b)
    return None


def ceildiv(a: Dim, b: Dim) -> Dim:
    whole = exact_quotient(a, b) if isinstance(b, int) else None
    return floordiv(a + b - 1, b) if whole is None else whole


def maximum(a: Dim, b: Dim) -> Dim:
    if nonnegative(a - b):
        return a
    return b if nonnegative(b - a) else symbol(Applied("max", *sorted((a, b), key=str)))


def greatest(sizes: Sequence[Dim]) -> Dim:
    """As a balanced tree, whose depth no recursion minds."""
    if len(sizes) == 1:
        return sizes[0]
    return maximum(greatest(sizes[: len(sizes) // 2]), greatest(sizes[len(sizes) // 2 :]))


def minimum(a: Dim, b: Dim) -> Dim:
    if nonnegative(a - b):
        return b
    return a if nonnegative(b - a) else symbol(Applied("min", *sorted((a, b), key=str)))


def clamp(size: Dim, low: Dim, high: Dim) -> Dim:
    return minimum(maximum(size, low), high)


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size that two broadcastable sizes stretch to."""
    if a == b or b == 1:
        return a
    if a == 1 or isinstance(b, int):
        return b
    if isinstance(a, int):
        return a
    leaves = sorted(_broadcast_leaves(a) | _broadcast_leaves(b), key=str)
    result = leaves[0]
    for leaf in leaves[1:]:
        result = symbol(Applied("broadcast", result, leaf))
    return result


def _broadcast_leaves(size: Dim) -> set[Dim]:
    match list(terms(size).items()):
        case [((Applied(function="broadcast", args=(a, b)),), 1)]:
            return _broadcast_leaves(a) | _broadcast_leaves(b)
    return {size}


def power_of_two(size: Dim, most: Dim) -> Dim:
    """The least that reaches `size`, but no more than `most`. Only a GPU's launches use it."""
    if isinstance(size, int) and isinstance(most, int):
        return min(1 << max(size - 1, 0).bit_length(), most)
    return 1 if most == 1 else symbol(Applied("power_of_two", size, most))


FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": floordiv,
    "max": maximum,
    "min": minimum,
    "broadcast": broadcast,
    "power_of_two": power_of_two,
}


@_remembered
def nonnegative(size: Dim, depth: int = 2) -> bool:
    """Whether `size >= 0` can be proved. False means only that no proof was found."""
    if isinstance(size, int):
        return size >= 0
    if all(f > 0 and all(map(_nonnegative_atom, m)) for m, f in size.terms.items()):
        return True
    for monomial, factor in size.terms.items() if depth else ():
        if len(monomial) == 1 and isinstance(atom := monomial[0], Applied):
            rest = size - factor * symbol(atom)
            bounded = [nonnegative(rest + factor * arg, depth - 1) for arg in atom.args]
            if atom.function in ("max", "min"):
                one_is_enough = (atom.function == "max") == (factor > 0)
                if any(bounded) if one_is_enough else all(bounded):
                    return True
    return False


def _nonnegative_atom(atom: str) -> bool:
    if not isinstance(atom, Applied) or atom.function in ("broadcast", "power_of_two"):
        return True
    enough = any if atom.function == "max" else all
    return enough(nonnegative(arg, 1) for arg in atom.args)


def multiple_of(size: Dim, factor: int) -> bool:
    """Whether `factor` provably divides `size`."""

    def divisible(atom: str) -> bool:
        if not isinstance(atom, Applied) or atom.function in ("floordiv", "power_of_two"):
            return False
        return all(multiple_of(arg, factor) for arg in atom.args)  # the others pick one of them

    return all(f % factor == 0 or any(map(divisible, m)) for m, f in terms(size).items())


def rebuild(
    size: Dim,
    values: Mapping[str, Dim],
    functions: Mapping[str, Callable[[Dim, Dim], Dim]] = FUNCTIONS,
) -> Dim:
    """Computes `size` again, with `values` in place of those symbols."""
    if isinstance(size, int) or (functions is FUNCTIONS and size.symbols.isdisjoint(values)):
        return size

    def value(atom: str) -> Dim:
        if isinstance(atom, Applied):
            return functions[atom.function](*(rebuild(arg, values, functions) for arg in atom.args))
        return values[atom] if atom in values else symbol(atom)

    kept: dict[Monomial, int] = {}
    parts = []
    for atoms, factor in size.terms.items():
        is_plain = functions is FUNCTIONS or Applied not in map(type, atoms)
        if is_plain and _symbols_of(atoms).isdisjoint(values):
            kept[atoms] = factor
        else:
            parts.append(factor * product(map(value, atoms)))
    return total([from_terms(kept), *parts])


def substitute(item: Any, values: Mapping[str, Dim]) -> Any:
    """`rebuild` for every size in nested tuples."""
    if isinstance(item, tuple):
        return tuple(substitute(part, values) for part in item)
    return rebuild(item, values) if isinstance(item, Size) else item


def estimate(size: Dim) -> int:
    """A stand-in for a size that is not known yet, for choosing among schedules."""
    value = rebuild(size, dict.fromkeys(symbols(size), TYPICAL_SIZE))
    assert isinstance(value, int)
    return value


@_remembered
def stride(index: Dim, axis: str) -> Dim | None:
    """How far `index` moves when `axis` grows by one; None if that depends on where it stands."""
    step = {}
    for monomial, factor in terms(index).items():
        if any(isinstance(atom, Applied) and axis in symbols(*atom.args) for atom in monomial):
            return None
        if monomial.count(axis) > 1:
            return None
        if axis in monomial:
            step[tuple(atom for atom in monomial if atom != axis)] = factor
    return from_terms(step)


def flatten(index: Iterable[Dim], shape: Iterable[Dim]) -> Dim:
    """The row-major offset of `index`."""
    offset: Dim = 0
    for position, extent in zip(index, shape, strict=True):
        offset = offset * extent + position
    return offset


def unflatten(offset: Dim, shape: Shape) -> Shape:
    """The index whose row-major offset is `offset`."""
    index: list[Dim] = []
    above: Dim = 0
    for axis, extent in enumerate(shape):
        upto = floordiv(offset, product(shape[axis + 1 :]))
        index.append(upto - above * extent)
        above = upto
    return tuple(index)
