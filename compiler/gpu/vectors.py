"""Which axis a kernel's neighbouring threads walk, and how many elements each takes at once."""

from __future__ import annotations

from oarlock.compiler.bodies import Body, cost, most_contiguous
from oarlock.compiler.llvm.body import element_of
from oarlock.dialects import kernel, sizes

_ACCESS_BYTES = 16  # the widest load
_MOST_LANES = 8
_HEAVY = 64  # instructions for an element; beyond this, more than four lanes only cost registers


def inner_axis(body: Body) -> str | None:
    """Stores decide it where they can: a strided load costs less, and can be transposed."""
    bounding = sizes.symbols(*body.axes.values())
    axes = [x for x in (body.row if body.serial else body.axes) if x not in bounding]
    stores = [op.at for op in body.accesses if isinstance(op, kernel.StoreOp)]
    along = [op.at for op in body.accesses if body.along_row(op)]
    return most_contiguous(axes, along or stores) if axes else None


def contiguous(body: Body, axis: str) -> list[kernel.Access]:
    """The accesses that could move a whole vector along the axis."""
    return [
        op
        for op in body.accesses
        if sizes.stride(op.at, axis) == 1 and len(op.operands) == op.LEADING + 1
    ]


def wanted_lanes(body: Body, axis: str) -> int:
    sizes_of = [element_of(op.operands[op.LEADING]).itemsize for op in contiguous(body, axis)]
    narrow = sum(map(cost, body.ops)) > _HEAVY or bool(body.row and axis in body.parallel)
    return min(_ACCESS_BYTES // max(sizes_of, default=_ACCESS_BYTES), _MOST_LANES >> narrow)


def lanes(body: Body, axis: str | None) -> int:
    """As many of the wanted lanes as divide the axis, and are known to be aligned."""
    if axis is None:
        return 1
    starts = [op.at - sizes.symbol(axis) for op in contiguous(body, axis)]
    count = wanted_lanes(body, axis)
    while count > 1 and not (
        sizes.multiple_of(body.axes[axis], count)
        and any(sizes.multiple_of(start, count) for start in starts)
    ):
        count //= 2
    return count
