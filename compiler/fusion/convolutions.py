"""The kernels of a convolution and of its two gradients.

Each is a contraction whose indices are affine: a dense matrix times the windows of an image, which
are never written out. The order of the axes decides what runs on vectors: the channels where they
come last, and otherwise the pixels. An image that needs zeros around it, or another layout, is
first staged in a buffer of about its own size.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from oarlock.compiler.fusion import staging, winograd
from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.layouts import (
    CHANNELS_LAST,
    ROW_MAJOR,
    Layout,
    has_enough,
    in_memory_order,
    plainest,
)
from oarlock.compiler.fusion.nodes import space, sum_of_products
from oarlock.compiler.fusion.staging import Operand, loads
from oarlock.dialects import sizes
from oarlock.dialects.prim.views import SliceOp
from oarlock.dialects.prim.windows import (
    Convolution,
    ConvOp,
    ConvTransposeOp,
    ConvWeightsOp,
    padded_shape,
    places,
)
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec, spec_of

_LANES = 16
_MANY_PAIRS = 1 << 14  # of an input and an output
_MANY_TERMS = 2000  # in a sum, after which a slow store does not matter


@dataclass(frozen=True)
class _Phases:
    """Neighbouring positions within a stride, from `first` on, that as many `taps` reach."""

    first: int
    count: int
    taps: Dim


class ConvolutionDrafter:
    """`copies` has what is staged already. With `stages`, kernels may share a core's cache."""

    def __init__(self, op: Convolution, copies: dict[Any, Operand], stages: bool) -> None:
        self.op, self.copies, self.stages = op, copies, stages
        self.dtype = spec_of(op.result).dtype
        self.strides, self.dilations = op.setting("strides"), op.setting("dilations")
        self.before, self.after = op.setting("before"), op.setting("after")
        self.rank = len(self.strides)
        self.found: list[Draft] = []

    def drafts(self, result: Buffer, a: Operand, b: Operand) -> list[Draft]:
        if 0 in (*a.shape, *b.shape):
            return [staging.zeros(result)]
        a, b = _named_alike(a), _named_alike(b)
        if self.stages and result.layout and not isinstance(self.op, ConvWeightsOp):
            b = self._quick_to_pack(
                b, pixels=result.spec.numel // sizes.product(result.spec.shape[1:3])
            )
        if isinstance(self.op, ConvOp):
            self._forward(result, a, b, self.before, self.after)
        elif isinstance(self.op, ConvTransposeOp):
            self._transposed(result, a, b)
        else:
            self._weights(result, a, b)
        return self.found

    def _forward(self, result: Buffer, x: Operand, w: Operand, before: Shape, after: Shape) -> None:
        is_dense = {*self.strides, *self.dilations} == {1}
        if self.stages and is_dense and winograd.pays(w.shape, result.spec.shape, w.is_steady):
            extents = winograd.padded_extents(result.spec.shape)
            image = self._staged(x, CHANNELS_LAST, extents, before)
            self.found += winograd.drafts(result, image, self._readable(w))
            return
        layout, extents = _image_layout(x, result), padded_shape(x.shape[3:], before, after)
        # Without a product the work is light, so a plane is best padded just before it is used.
        is_light = self.stages and w.shape[1] == 1 and not (layout or result.layout)
        image = self._staged(x, layout, extents, before, is_local=is_light)
        matrix = self._weights_for(result, w)
        axes, (b, g, m, *o), (c, *k) = self._space(result.spec.shape, w.shape[2:], result, image)
        factors = matrix.element((g, m, c, *k)), image.element((b, g, c, *self._places(o, k)))
        self._contract(axes, result, (b, g, m, *o), factors, (c, *k))

    def _weights(self, result: Buffer, x: Operand, y: Operand) -> None:
        """Vectors run along the channels of `y` or along those of `x`.

        Where a group has a single one in `y`, they run along the groups or along the pixels.
        """
        groups, outputs, inputs, *taps = range(3 + self.rank)
        if result.spec.shape[outputs] == 1:
            layout = CHANNELS_LAST if y.layout == CHANNELS_LAST else ROW_MAJOR
            order = [outputs, inputs, *taps, groups] if layout else [groups, outputs, inputs, *taps]
        elif y.layout == CHANNELS_LAST and _along_outputs(result.spec.shape, y.shape):
            layout = CHANNELS_LAST if has_enough(x.shape[2]) else x.layout
            order = [groups, *([*taps, inputs] if layout else [inputs, *taps]), outputs]
        else:
            layout, order = CHANNELS_LAST, [groups, outputs, *taps, inputs]
        extents = padded_shape(x.shape[3:], self.before, self.after)
        image, matrix = self._staged(x, layout, extents, self.before), self._staged(y, y.layout)
        shape = result.spec.shape
        axes, index = space((*(shape[axis] for axis in order), y.shape[0], *y.shape[3:]))
        back = [order.index(axis) for axis in range(len(order))]
        (g, m, c, *k), (b, *o) = (index[position] for position in back), index[len(order) :]
        factors = matrix.element((b, g, m, *o)), image.element((b, g, c, *self._places(o, k)))
        moved = [axis for axis in order if shape[axis] != 1]
        if moved == sorted(moved):
            self._contract(axes, result, (g, m, c, *k), factors, (b, *o))
        else:
            total = Buffer(result.spec, Layout(order[-1], order[-1] + 1))
            self._contract(axes, total, (g, m, c, *k), factors, (b, *o), piece=True)
            self.found.append(staging.window(loads(total), result))

    def _transposed(self, result: Buffer, y: Operand, w: Operand) -> None:
        """Position `j*stride + r` gets only the taps `q*stride + r`, each from window `j - q`.

        So each phase `r` is a convolution with a stride of 1, and no product is spent on zeros.
        Along an axis that has no such phases, zeros go between the windows instead.
        """
        shape, taps, rank = result.spec.shape[3:], w.shape[3:], self.rank
        sliding = list(zip(self.strides, self.dilations, taps, strict=True))
        periods = [s if d == 1 and isinstance(k, int) else 1 for s, d, k in sliding]
        gaps = [s // period for s, period in zip(self.strides, periods, strict=True)]
        # Phases count from the start of the padding, which is cut off afterwards.
        cuts = [0 if n == 1 else p for n, p in zip(periods, self.before, strict=True)]
        counts = [sizes.ceildiv(p + n, s) for p, n, s in zip(cuts, shape, periods, strict=True)]
        shifts = [p - cut for p, cut in zip(self.before, cuts, strict=True)]
        reaches = [
            (sizes.ceildiv(k, period) - 1) * d - shift
            for (_, d, k), period, shift in zip(sliding, periods, shifts, strict=True)
        ]
        leads = tuple(sizes.maximum(reach, 0) for reach in reaches)
        extents = tuple(
            lead + sizes.maximum((n - 1) * gap + 1, count + shift)
            for lead, n, gap, count, shift in zip(
                leads, y.shape[3:], gaps, counts, shifts, strict=True
            )
        )
        families = list(product(*map(_phases, taps, periods)))
        if set(self.strides) == {1} and list(leads) == reaches:
            turned = self._taps_of(w, families[0], periods)
            kept = (*turned.shape[:2], *turned.shape[2 + rank :])
            flipped = Operand(kept, lambda at: turned.element((*at[:2], *[0] * rank, *at[2:])))
            after = tuple(
                n - lead - m for n, lead, m in zip(extents, leads, y.shape[3:], strict=True)
            )
            self._forward(result, y, flipped, leads, after)
            return
        image = self._staged(y, _image_layout(y, result), extents, leads, tuple(gaps))
        whole = (*result.spec.shape[:3], *(n * s for n, s in zip(counts, periods, strict=True)))
        total = (
            result if whole == result.spec.shape else replace(result, spec=Spec(self.dtype, whole))
        )
        if any(part.taps == 0 for family in families for part in family):
            self.found.append(staging.zeros(total))
        for family in (x for x in families if all(part.taps != 0 for part in x)):
            matrix = self._weights_for(result, self._taps_of(w, family, periods))
            (groups, channels, *phases), inner = matrix.shape[: 2 + rank], matrix.shape[2 + rank :]
            outer = (y.shape[0], groups, channels, *phases, *counts)
            axes, (b, g, c, *rest), (m, *q) = self._space(outer, inner, result, image)
            r, j = rest[:rank], rest[rank:]
            reads = zip(leads, shifts, j, q, family, self.dilations, strict=True)
            at = [lead + shift + n + (tap + 1 - x.taps) * d for lead, shift, n, tap, x, d in reads]
            factors = matrix.element((g, c, *r, m, *q)), image.element((b, g, m, *at))
            place = (b, g, c, *_within(family, periods, j, r))
            self._contract(axes, total, place, factors, (m, *q), piece=max(periods) > 1)
        if total is not result:
            starts, ones, all_of = (0, 0, 0, *cuts), (1,) * len(whole), loads(total)
            crop = Operand(
                result.spec.shape, lambda at: all_of.element(SliceOp.source(at, (), starts, ones))
            )
            self.found.append(staging.window(crop, result))

    def _taps_of(self, w: Operand, family: Sequence[_Phases], periods: list[int]) -> Operand:
        """The weights of some phases, as [g, c, r..., m, q...], with the last tap first."""
        (groups, outputs, inputs), rank = w.shape[:3], self.rank
        counts, taps = [part.count for part in family], [part.taps for part in family]

        def element(index: Shape) -> Node:
            (g, c, *r), (m, *q) = index[: 2 + rank], index[2 + rank :]
            turns = [count - 1 - tap for count, tap in zip(taps, q, strict=True)]
            return w.element((g, m, c, *_within(family, periods, turns, r)))

        return Operand((groups, inputs, *counts, outputs, *taps), element)

    def _space(
        self, outer: Shape, inner: Shape, result: Buffer, image: Operand
    ) -> tuple[dict[str, Dim], Shape, Shape]:
        """The result's axes and then the summed ones, each in the order of memory."""
        channel, *taps = range(len(outer), len(outer) + len(inner))
        summed = [*taps, channel] if image.layout else [channel, *taps]
        order = [*in_memory_order(len(outer), _wanted(result)), *summed]
        axes, index = space((*outer, *inner), order=order)
        return axes, index[: len(outer)], index[len(outer) :]

    def _places(self, windows: Sequence[Dim], taps: Sequence[Dim]) -> Shape:
        return places(windows, taps, self.strides, self.dilations)

    def _quick_to_pack(self, w: Operand, pixels: Dim) -> Operand:
        """With the outputs last, if gathering each tap from among the others would be felt."""
        is_large = sizes.nonnegative(sizes.product(w.shape[1:3]) - _MANY_PAIRS)
        if (
            w.is_steady
            or not is_large
            or set(w.shape[3:]) == {1}
            or sizes.estimate(pixels) > _MANY_TERMS
        ):
            return w
        if (key := w.element(space(w.shape)[1])) not in self.copies:
            self.copies[key] = self._copy(w, Buffer(Spec(self.dtype, w.shape), Layout(1, 2)))
        return self.copies[key]

    def _weights_for(self, result: Buffer, w: Operand) -> Operand:
        """A product packs them by itself. Vectors along the groups need those last.

        A GPU packs nothing, so it needs the result's channels last, unless there is a single tap.
        """
        is_unpacked = not self.stages and sizes.product(w.shape[3:]) != 1
        if result.layout and (w.shape[1] == 1 or is_unpacked):
            return self._copy(w, Buffer(Spec(self.dtype, w.shape), Layout(0, 2)))
        return self._readable(w)

    def _readable(self, w: Operand) -> Operand:
        sample = w.element(space(w.shape)[1])
        is_load = sample.kind == "load" and not sample.args
        if is_load and all(sizes.stride(sample.at, x) is not None for x in space(w.shape)[0]):
            return w
        return self._copy(w, Buffer(Spec(self.dtype, w.shape)))

    def _staged(
        self,
        x: Operand,
        layout: Layout,
        extents: Shape | None = None,
        starts: Shape = (),
        steps: Shape = (),
        is_local: bool = False,
    ) -> Operand:
        """`x` in a dense buffer, perhaps among zeros. The settings are for its sliding axes."""
        shape = x.shape if extents is None else (*x.shape[:3], *extents)
        layout = plainest(layout, shape)
        if shape == x.shape and x.stored and layout == x.layout:
            return x
        key = x.element(space(x.shape)[1]), shape, layout, starts, steps
        if is_local or key not in self.copies:
            buffer = Buffer(Spec(self.dtype, shape), layout, shape[:2] if is_local else ())
            origin = (0, 0, 0, *(starts or (0,) * self.rank))
            self.found += staging.padded(x, buffer, origin, steps and (1, 1, 1, *steps))
            if is_local:
                return loads(buffer)
            self.copies[key] = loads(buffer)
        return self.copies[key]

    def _copy(self, x: Operand, buffer: Buffer) -> Operand:
        self.found.append(staging.window(x, buffer))
        return loads(buffer)

    def _contract(
        self,
        axes: dict[str, Dim],
        buffer: Buffer,
        index: Shape,
        factors: tuple[Node, Node],
        over: Shape,
        piece: bool = False,
    ) -> None:
        store = Store(buffer, buffer.place(index), sum_of_products(*factors, over, self.dtype))
        a, b = (factor.symbols & set(axes) for factor in factors)
        is_product = bool(a - b and b - a and sizes.symbols(*over))
        self.found.append(Draft(axes, (store,), piece, contraction=is_product))


def _named_alike(x: Operand) -> Operand:
    """A reshape leaves a lone group or channel out of the layout, which changes nothing."""
    moved, wanted = ([k for k in axes if x.shape[k] != 1] for axes in (x.layout, CHANNELS_LAST))
    return x._replace(layout=CHANNELS_LAST) if x.layout and moved == wanted else x


def _along_outputs(w: Shape, y: Shape) -> bool:
    """That product is the quicker one, but its results are far from the weights' order."""
    _, outputs, inputs, *taps = w
    terms = sizes.estimate(y[0] * sizes.product(y[3:]))
    return terms >= _MANY_TERMS and _fill(outputs) >= _fill(taps[-1] * inputs)


def _fill(length: Dim) -> float:
    """The share of the widest vectors' lanes that a row of this length uses."""
    return (n := sizes.estimate(length)) / (n + -n % _LANES)


def _wanted(result: Buffer) -> Layout:
    """A result of one pixel has no layout, but its channels are last all the same."""
    return CHANNELS_LAST if sizes.product(result.spec.shape[3:]) == 1 else result.layout


def _image_layout(x: Operand, result: Buffer) -> Layout:
    """A product reads the image an element at a time, so a few channels may lie anywhere."""
    if _wanted(result) and result.spec.shape[2] != 1 and not has_enough(x.shape[2]):
        return x.layout
    return _wanted(result)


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
