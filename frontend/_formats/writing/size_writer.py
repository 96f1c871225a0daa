"""Writes symbolic sizes as arithmetic on int64 tensors of one element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._formats.writing.expansion import Source
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Applied, Dim

_COMPARISONS = {"zero": "equal", "nonzero": "not_equal", "nonnegative": "greater_equal"}


class SizeWriter:
    def __init__(
        self, out: Emitter, inputs: Sequence[Emitted], sources: Mapping[str, Source]
    ) -> None:
        self._out, self._inputs, self._sources = out, inputs, sources
        self._written: dict[Dim, Emitted] = {}

    def nested(self) -> SizeWriter:
        """For a region, whose values nothing outside it may use."""
        inner = SizeWriter(self._out, self._inputs, self._sources)
        inner._written = dict(self._written)
        return inner

    def __call__(self, size: Dim) -> Any:
        """An integer stays one."""
        return size if isinstance(size, int) else self.tensor(size)

    def shape(self, shape: Sequence[Dim]) -> list[Any]:
        return list(map(self, shape))

    def tensor(self, size: Dim) -> Emitted:
        if isinstance(size, int):
            return self._out.number(size, DType.INT64, (1,))
        if size not in self._written:
            self._written[size] = self._polynomial(size)
        return self._written[size]

    def define(self, names: Sequence[str], counts: Emitted) -> None:
        """Late symbols, one for each element."""
        for position, name in enumerate(names):
            self._written[sizes.symbol(name)] = self._out.element(counts, position)

    def holds(self, relations: Sequence[tuple[str, Dim]]) -> Emitted:
        """A vector with a bool for each relation."""
        type, zero = Type(DType.BOOL, (1,)), self.tensor(0)
        tests = [
            self._out.emit(_COMPARISONS[relation], [self.tensor(size), zero], type)
            for relation, size in relations
        ]
        return self._out.concat(tests, 0)

    def _fold(self, op: str, *operands: Emitted) -> Emitted:
        return reduce(lambda a, b: self._out.emit(op, [a, b], a.type), operands)

    def _polynomial(self, size: Dim) -> Emitted:
        match list(sizes.terms(size).items()):
            case [((atom,), 1)]:
                return self._atom(atom)
        terms = []
        for atoms, factor in sizes.terms(size).items():
            factors: list[Dim] = [factor] if factor != 1 or not atoms else []
            factors += map(sizes.symbol, atoms)
            terms.append(self._fold("multiply", *map(self.tensor, factors)))
        return self._fold("add", *terms)

    def _atom(self, atom: str) -> Emitted:
        if not isinstance(atom, Applied):
            source = self._sources[atom]
            x = self._inputs[source.input]
            holder = self._out.shape(x) if source.part == "shape" else x
            return self._out.element(holder, source.position)
        a, b = atom.args
        if atom.function == "broadcast":  # the greater, unless one is 0
            return self.tensor(sizes.maximum(a, b) * sizes.minimum(sizes.minimum(a, b), 1))
        if atom.function == "floordiv" and not isinstance(b, int):
            # Dividing a size by zero gives zero, where Paddle raises.
            nonzero = sizes.minimum(b * b, 1)
            quotient = self._fold("floor_divide", self.tensor(a), self.tensor(b + 1 - nonzero))
            return self._fold("multiply", quotient, self.tensor(nonzero))
        op = {"floordiv": "floor_divide", "max": "maximum", "min": "minimum"}[atom.function]
        return self._fold(op, self.tensor(a), self.tensor(b))
