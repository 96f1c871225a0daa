"""The kernels of a convolution and of its two gradients.

Each is a contraction whose indices are affine: a dense matrix times the windows of an image, which
are never written out. An operand that needs zeros around it, or another order of its axes, is
first staged in a buffer of about its own size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from xdsl.ir import SSAValue

from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.nodes import number, space, sum_of_products
from oarlock.dialects import sizes
from oarlock.dialects.prim.views import SliceOp
from oarlock.dialects.prim.windows import (
    Convolution,
    ConvOp,
    ConvTransposeOp,
    padded_shape,
    places,
)
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec, spec_of


class _Operand(NamedTuple):
    """`stored` says that its elements are loads from a dense buffer."""

    shape: Shape
    element: Callable[[Shape], Node]
    stored: bool = False

    def transposed(self, order: Sequence[int]) -> _Operand:
        back = [list(order).index(axis) for axis in range(len(order))]
        moved = [axis for axis in order if self.shape[axis] != 1]
        return _Operand(
            tuple(self.shape[axis] for axis in order),
            lambda index: self.element(tuple(index[position] for position in back)),
            self.stored and moved == sorted(moved),
        )


def _loads(buffer: Buffer) -> _Operand:
    dtype, shape = buffer.spec.dtype, buffer.spec.shape

    def load(index: Shape) -> Node:
        return Node("load", dtype, buffer=buffer, at=sizes.flatten(index, shape)).shared()

    return _Operand(shape, load, stored=True)


@dataclass(frozen=True)
class _Phases:
    """Neighbouring positions within a stride, from `first` on, that as many `taps` reach."""

    first: int
    count: int
    taps: Dim


class ConvolutionDrafter:
    def __init__(
        self,
        op: Convolution,
        element: Callable[[SSAValue, Shape], Node],
        is_stored: Callable[[SSAValue], bool],
    ) -> None:
        self.op, self.dtype = op, spec_of(op.result).dtype
        self.strides, self.dilations = op.setting("strides"), op.setting("dilations")
        self.before, self.after = op.setting("before"), op.setting("after")
        self.rank = len(self.strides)
        self.operands = [
            _Operand(spec_of(x).shape, lambda index, x=x: element(x, index), is_stored(x))  # type: ignore[misc]
            for x in op.operands
        ]
        self.found: list[Draft] = []

    def drafts(self, result: Buffer) -> list[Draft]:
        if any(0 in x.shape for x in self.operands):
            self._clear(result)
        elif isinstance(self.op, ConvOp):
            self._forward(result, *self.operands)
        elif isinstance(self.op, ConvTransposeOp):
            self._transposed(result, *self.operands)
        else:
            self._weights(result, *self.operands)
        return self.found

    def _forward(self, result: Buffer, x: _Operand, w: _Operand) -> None:
        image, matrix = self._padded(x, range(3 + self.rank)), self._staged(w)
        axes, index = space((*result.spec.shape, *w.shape[2:]))
        (b, g, m, *o), (c, *k) = index[: 3 + self.rank], index[3 + self.rank :]
        factors = matrix.element((g, m, c, *k)), image.element((b, g, c, *self._places(o, k)))
        self._contract(axes, result, (b, g, m, *o), factors, (c, *k))

    def _weights(self, result: Buffer, x: _Operand, y: _Operand) -> None:
        # Vectors run along the channels, so those come last. Where a group has a single one on
        # the other side there is no matrix product, and vectors run along the image.
        order = [*range(3 + self.rank)]
        if y.shape[2] != 1:
            order.append(order.pop(2))
        image, matrix = self._padded(x, order), self._staged(y)
        shape = tuple(result.spec.shape[axis] for axis in order)
        axes, index = space((*shape, y.shape[0], *y.shape[3:]))
        back = [order.index(axis) for axis in range(len(order))]
        (g, m, c, *k), (b, *o) = (index[position] for position in back), index[len(order) :]
        factors = matrix.element((b, g, m, *o)), image.element((b, g, c, *self._places(o, k)))
        if _loads(result).transposed(order).stored:
            self._contract(axes, result, (g, m, c, *k), factors, (b, *o))
        else:
            total = Buffer(Spec(self.dtype, shape))
            self._contract(axes, total, index[: len(order)], factors, (b, *o), piece=True)
            self._copy(_loads(total).transposed(back), result)

    def _transposed(self, result: Buffer, y: _Operand, w: _Operand) -> None:
        """Position `j*stride + r` gets only the taps `q*stride + r`, each from window `j - q`.

        So each phase `r` is a convolution with a stride of 1, and no product is spent on zeros.
        Along an axis that has no such phases, zeros go between the windows instead.
        """
        shape, taps = result.spec.shape[3:], w.shape[3:]
        sliding = list(zip(self.strides, self.dilations, taps, strict=True))
        periods = [s if d == 1 and isinstance(k, int) else 1 for s, d, k in sliding]
        gaps = [s // period for s, period in zip(self.strides, periods, strict=True)]
        # Phases count from the start of the padding, which is cut off afterwards.
        cuts = [0 if n == 1 else p for n, p in zip(periods, self.before, strict=True)]
        counts = [sizes.ceildiv(p + n, s) for p, n, s in zip(cuts, shape, periods, strict=True)]
        shifts = [p - cut for p, cut in zip(self.before, cuts, strict=True)]
        leads = [
            sizes.maximum((sizes.ceildiv(k, period) - 1) * d - shift, 0)
            for (_, d, k), period, shift in zip(sliding, periods, shifts, strict=True)
        ]
        extents = [
            lead + sizes.maximum((n - 1) * gap + 1, count + shift)
            for lead, n, gap, count, shift in zip(
                leads, y.shape[3:], gaps, counts, shifts, strict=True
            )
        ]
        image = self._staged(y, (*y.shape[:3], *extents), (0, 0, 0, *leads), (1, 1, 1, *gaps))
        whole = (*result.spec.shape[:3], *(n * s for n, s in zip(counts, periods, strict=True)))
        total = result if whole == result.spec.shape else Buffer(Spec(self.dtype, whole))
        families = list(product(*map(_phases, taps, periods)))
        if any(part.taps == 0 for family in families for part in family):
            self._clear(total)
        for family in (x for x in families if all(part.taps != 0 for part in x)):
            matrix = self._staged(self._taps_of(w, family, periods))
            inner = (*matrix.shape[: 2 + self.rank], *counts, *matrix.shape[2 + self.rank :])
            axes, (b, g, c, *rest) = space((y.shape[0], *inner))
            r, j = rest[: self.rank], rest[self.rank : 2 * self.rank]
            m, *q = rest[2 * self.rank :]
            reads = zip(leads, shifts, j, q, self.dilations, strict=True)
            at = [lead + shift + turn - tap * d for lead, shift, turn, tap, d in reads]
            factors = matrix.element((g, c, *r, m, *q)), image.element((b, g, m, *at))
            place = (b, g, c, *_within(family, periods, j, r))
            self._contract(axes, total, place, factors, (m, *q), piece=max(periods) > 1)
        if total is not result:
            starts, ones, loads = (0, 0, 0, *cuts), (1,) * len(whole), _loads(total)
            crop = _Operand(
                result.spec.shape, lambda at: loads.element(SliceOp.source(at, whole, starts, ones))
            )
            self._copy(crop, result)

    def _taps_of(self, w: _Operand, family: Sequence[_Phases], periods: list[int]) -> _Operand:
        """The weights of some phases, as [g, c, r..., m, q...]."""
        (groups, outputs, inputs), rank = w.shape[:3], self.rank

        def element(index: Shape) -> Node:
            (g, c, *r), (m, *q) = index[: 2 + rank], index[2 + rank :]
            return w.element((g, m, c, *_within(family, periods, q, r)))

        counts, taps = [part.count for part in family], [part.taps for part in family]
        return _Operand((groups, inputs, *counts, outputs, *taps), element)

    def _places(self, windows: Sequence[Dim], taps: Sequence[Dim]) -> Shape:
        return places(windows, taps, self.strides, self.dilations)

    def _padded(self, x: _Operand, order: Sequence[int]) -> _Operand:
        """`x` among its zeros, with its axes in this order in memory."""
        shape = (*x.shape[:3], *padded_shape(x.shape[3:], self.before, self.after))
        starts = (0, 0, 0, *self.before)
        staged = self._staged(
            x.transposed(order), tuple(shape[k] for k in order), tuple(starts[k] for k in order)
        )
        return staged.transposed([list(order).index(axis) for axis in range(len(order))])

    def _staged(
        self, x: _Operand, shape: Shape = (), starts: Shape = (), steps: Shape = ()
    ) -> _Operand:
        """`x` in a dense buffer, perhaps as a window of a larger one that is otherwise zero."""
        if shape in ((), x.shape):
            if x.stored:
                return x
            self._copy(x, buffer := Buffer(Spec(self.dtype, x.shape)))
            return _loads(buffer)
        self._clear(buffer := Buffer(Spec(self.dtype, shape)))
        axes, index = space(x.shape)
        at = sizes.flatten(SliceOp.source(index, shape, starts, steps or (1,) * len(shape)), shape)
        self.found.append(Draft(axes, (Store(buffer, at, x.element(index)),), piece=True))
        return _loads(buffer)

    def _copy(self, x: _Operand, buffer: Buffer) -> None:
        axes, index = space(x.shape)
        store = Store(buffer, sizes.flatten(index, x.shape), x.element(index))
        self.found.append(Draft(axes, (store,)))

    def _clear(self, buffer: Buffer) -> None:
        self._copy(_Operand(buffer.spec.shape, lambda index: number(0, self.dtype)), buffer)
        self.found[-1] = replace(self.found[-1], piece=True)

    def _contract(
        self,
        axes: dict[str, Dim],
        buffer: Buffer,
        index: Shape,
        factors: tuple[Node, Node],
        over: Shape,
        piece: bool = False,
    ) -> None:
        total = sum_of_products(*factors, over, self.dtype)
        store = Store(buffer, sizes.flatten(index, buffer.spec.shape), total)
        a, b = (factor.symbols & set(axes) for factor in factors)
        is_product = bool(a - b and b - a and sizes.symbols(*over))
        self.found.append(Draft(axes, (store,), piece, contraction=is_product))


def _phases(taps: Dim, period: int) -> Iterator[_Phases]:
    longer = taps % period
    assert isinstance(longer, int)
    if longer:
        yield _Phases(0, longer, taps // period + 1)
    yield _Phases(longer, period - longer, taps // period)


def _within(
    family: Sequence[_Phases], periods: list[int], turns: Sequence[Dim], phases: Sequence[Dim]
) -> Shape:
    parts = zip(family, periods, turns, phases, strict=True)
    return tuple(turn * period + part.first + r for part, period, turn, r in parts)
