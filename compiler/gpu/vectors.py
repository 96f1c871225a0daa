"""Which axis a kernel's neighbouring threads walk, and how many elements each takes at once."""

from __future__ import annotations

from itertools import product

from oarlock.compiler.bodies import Body, cost, most_contiguous
from oarlock.compiler.llvm.body import element_of
from oarlock.dialects import kernel, sizes

ACCESS_BYTES = 16  # the widest load
_MOST_LANES = 8
_HEAVY = 64  # instructions for an element; beyond this, more than four lanes only cost registers
_MOST_TAPS = 128  # of a window that one thread reduces


def has_windows(body: Body) -> bool:
    """Whether it only reduces short rows that overlap their neighbours, or are not in one piece."""
    taps = sizes.product(body.row.values())
    if len(body.reductions) != 1 or body.serial or any(map(body.along_row, body.effects)):
        return False
    if not (isinstance(taps, int) and taps <= _MOST_TAPS and body.parallel):
        return False
    return len(body.row) > 1 or any(
        sizes.stride(op.at, axis) == step * near
        for op, axis, tap in product(body.accesses, body.parallel, body.row)
        if (near := sizes.stride(op.at, tap)) is not None and near != 0
        for step in range(1, taps)
    )


def inner_axis(body: Body) -> str | None:
    """Stores decide it where they can: a strided load costs less, and can be transposed."""
    bounding = sizes.symbols(*body.axes.values())
    among = body.row if body.serial else body.parallel if has_windows(body) else body.axes
    axes = [x for x in among if x not in bounding]
    stores = [op.at for op in body.accesses if isinstance(op, kernel.StoreOp)]
    along = [] if has_windows(body) else [op.at for op in body.accesses if body.along_row(op)]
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
    return min(ACCESS_BYTES // max(sizes_of, default=ACCESS_BYTES), _MOST_LANES >> narrow)


def lanes(body: Body, axis: str | None) -> int:
    if axis is None:
        return 1
    return aligned_lanes(body, axis, contiguous(body, axis), wanted_lanes(body, axis))


def aligned_lanes(body: Body, axis: str, accesses: list[kernel.Access], count: int) -> int:
    """As many of `count` lanes as divide the axis, and are known to be aligned in some access."""
    starts = [op.at - sizes.symbol(axis) for op in accesses]
    while count > 1 and not (
        sizes.multiple_of(body.axes[axis], count)
        and any(sizes.multiple_of(start, count) for start in starts)
    ):
        count //= 2
    return count
