"""Which values keep their channels last in memory.

Convolutions want them there, and what is computed from a convolution follows it. So a network
changes its layout once on the way in, and once on the way out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate
from operator import mul

from xdsl.dialects import func
from xdsl.ir import Block, SSAValue

from oarlock.compiler.fusion.stored import beneath
from oarlock.dialects import sizes
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.elementwise import Elementwise
from oarlock.dialects.prim.ordering import SearchOp
from oarlock.dialects.prim.placement import ConcatOp, GatherOp, PadOp
from oarlock.dialects.prim.program import UpdateOp
from oarlock.dialects.prim.reductions import Reduction
from oarlock.dialects.prim.views import ReshapeOp, TransposeOp, View
from oarlock.dialects.prim.windows import Convolution, ConvWeightsOp
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import spec_of

# Neighbouring axes that come last in memory. With none, the order is row-major.
Layout = range
ROW_MAJOR, CHANNELS_LAST = Layout(0), Layout(1, 3)  # the second is for [batch, group, channel, ...]

ENOUGH_CHANNELS = 8  # to be worth vectors of their own
_KEEP_AXES = (Elementwise, View, Reduction, PadOp, ConcatOp, GatherOp)


def in_memory_order(rank: int, layout: Layout) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in layout), *layout]


def place(index: Shape, shape: Shape, layout: Layout) -> sizes.Dim:
    order = in_memory_order(len(shape), layout)
    return sizes.flatten((index[axis] for axis in order), (shape[axis] for axis in order))


def plainest(layout: Layout, shape: Shape) -> Layout:
    """`ROW_MAJOR` if moving those axes changes nothing."""
    moved, passed = shape[layout.start : layout.stop], shape[layout.stop :]
    return ROW_MAJOR if 1 in (sizes.product(moved), sizes.product(passed)) else layout


def has_enough(channels: sizes.Dim) -> bool:
    return sizes.estimate(channels) >= ENOUGH_CHANNELS


def choose_layouts(block: Block, stored: set[SSAValue]) -> dict[SSAValue, Layout]:
    """For every value that is not row-major. A reshape has the memory order of its operand.

    Where a value has to become row-major, it is added to `stored`.
    """
    ops = [op for op in block.walk() if isinstance(op, Primitive)]
    slides = any(isinstance(op, Convolution) and not _is_pointwise(op) for op in ops)
    wished = _follow(ops, slides, lambda value, layout: True)
    plain = {beneath(x, ReshapeOp) for x in _needed_row_major(block, wished)}
    stored.update(plain.intersection(wished))
    return _follow(
        ops, slides, lambda value, layout: value not in plain and wished.get(value) == layout
    )


def _follow(
    ops: list[Primitive], slides: bool, allows: Callable[[SSAValue, Layout], bool]
) -> dict[SSAValue, Layout]:
    layouts: dict[SSAValue, Layout] = {}
    for op in ops:
        layout = next((layouts[x] for x in op.operands if x in layouts), ROW_MAJOR)
        if isinstance(op, Convolution):
            layout = _of_convolution(op, op.operands[0] in layouts, slides)
        elif not (layout and isinstance(op, _KEEP_AXES)):
            continue
        elif isinstance(op, ReshapeOp):
            layout = _reshaped(layout, spec_of(op.operands[0]).shape, spec_of(op.result).shape)
        elif isinstance(op, TransposeOp):
            moved = [op.setting("order").index(axis) for axis in layout]
            layout = Layout(moved[0], moved[-1] + 1)
            layout = layout if list(layout) == moved else ROW_MAJOR
        if (layout := plainest(layout, spec_of(op.result).shape)) and allows(op.result, layout):
            layouts[op.result] = layout
    return layouts


def _needed_row_major(block: Block, layouts: dict[SSAValue, Layout]) -> Iterable[SSAValue]:
    for op in block.walk():
        if isinstance(op, func.ReturnOp | UpdateOp | SearchOp):
            yield from op.operands
        elif isinstance(op, ReshapeOp) and op.operands[0] in layouts and op.result not in layouts:
            yield op.result


def _reshaped(layout: Layout, before: Shape, after: Shape) -> Layout:
    old, new = (list(accumulate(shape, mul, initial=1)) for shape in (before, after))
    if old[layout.start] not in new or old[layout.stop] not in new:
        return ROW_MAJOR
    start = len(new) - 1 - new[::-1].index(old[layout.start])
    return Layout(start, max(start, new.index(old[layout.stop])))


def _is_pointwise(op: Convolution) -> bool:
    a, b = (spec_of(x).shape for x in op.operands)
    x, w, y = op.trio(a, b, op.setting("shape"))
    return set(w[3:]) == {1} and x[3:] == y[3:]


def _of_convolution(op: Convolution, follows: bool, slides: bool) -> Layout:
    """Without windows it is a matrix product in any layout, and so is no reason for a change."""
    _, groups, channels, *_ = spec_of(op.result).shape
    if isinstance(op, ConvWeightsOp):
        return ROW_MAJOR
    if channels == 1:
        return CHANNELS_LAST if follows and has_enough(groups) else ROW_MAJOR
    return CHANNELS_LAST if has_enough(channels) and (follows or slides) else ROW_MAJOR
