"""Sequences that lie end to end along the first axis, as in a feed with `lod_level=1`.

The offsets at which they start are a feed of their own. As in Paddle, a result has those of the
first operand that has any.
"""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._layers.static_layers import Owner
from oarlock._layers.wrapping import activated
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.products import linear
from oarlock._ops.promotion import float_only
from oarlock._ops.scattering import put
from oarlock._ops.shapes import conformed
from oarlock._static.graph import Node, steps_behind
from oarlock._static.program import Variable, default_main_program, require_static
from oarlock.dialects import guards

_POOLS = "average", "sum", "sqrt", "max", "first", "last"


def _offsets_if_any(x: Any, callee: str) -> Node | None:
    require_static(callee)
    end, found = default_main_program()._read(x, callee), dict[Node, Node | None]()
    for step in steps_behind([end]):
        if step.name not in ("sequence_pool", "sequence_expand"):
            own = next(filter(None, (found.get(y, y.offsets) for y in step.operands)), None)
            found |= {y: own for y in step.results if y.shape}
    return found.get(end, end.offsets)


def _offsets(x: Any, callee: str) -> Variable:
    if (node := _offsets_if_any(x, callee)) is None:
        raise error(ValueError, callee, f"{x.name!r} does not come from a feed with lod_level=1")
    return Variable(node)


def _bounds(x: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each sequence starts and ends, and the sequence of each row."""
    guards.require_at_least(offsets.shape[0], 2, "there are no sequences")
    count, rows = offsets.shape[0] - 1, x.shape[0]
    starts, ends = (prim.narrow(offsets, 0, k, count) for k in (0, 1))
    fits = prim.where(prim.iota([count], 0) < count - 1, ends <= rows, ends.eq(rows))
    ends = checked(ends, fits, ValueError, "a sequence ends at row {value} of {limit}", rows)
    return starts, ends, prim.search(ends, prim.iota([rows], 0), right=True).minimum(count - 1)


def _combined(x: Tensor, owners: Tensor, count: Any, how: str) -> Tensor:
    start = prim.full([count, *x.shape[1:]], 0 if how == "sum" else -math.inf, x.dtype)
    return put(start, owners, x, 0, how)


@operation()
@float_only
def _sequence_pool(x: Tensor, offsets: Tensor, kind: str, pad_value: float) -> Tensor:
    starts, ends, owners = _bounds(x, offsets)
    lengths = (ends - starts).reshape([*ends.shape, *[1] * (x.ndim - 1)])
    if kind in ("first", "last"):
        guards.require_at_least(x.shape[0], 1, "there are no rows")
        y = select(
            x, (starts if kind == "first" else ends - 1).maximum(0).minimum(x.shape[0] - 1), 0
        )
    else:
        y = _combined(x, owners, ends.shape[0], "max" if kind == "max" else "sum")
    if kind in ("average", "sqrt"):
        divisor = lengths.maximum(1).cast(x.dtype)
        y /= divisor if kind == "average" else prim.sqrt(divisor)
    return prim.where(lengths > 0, y, pad_value)


def sequence_pool(input: Any, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Any:
    """A row for each sequence, which is `pad_value` for an empty one."""
    if (kind := pool_type.lower()) not in _POOLS:
        raise error(ValueError, "sequence_pool", f"pool_type must be one of {_POOLS}, not {kind!r}")
    return _sequence_pool(input, _offsets(input, "sequence_pool"), kind, pad_value)


def sequence_first_step(input: Any) -> Any:
    """The first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Any) -> Any:
    """The last row of each sequence."""
    return sequence_pool(input, "last")


@operation()
@float_only
def _sequence_softmax(x: Tensor, offsets: Tensor) -> Tensor:
    _, ends, owners = _bounds(x, offsets)
    x = conformed(x, [x.shape[0], *[1] * (x.ndim - 1)], "needs one score in each row")
    peaks = _combined(prim.stop_gradient(x), owners, ends.shape[0], "max")
    shares = prim.exp(x - select(peaks, owners, 0))
    return shares / select(_combined(shares, owners, ends.shape[0], "sum"), owners, 0)


def sequence_softmax(input: Any, use_cudnn: bool = False, name: str | None = None) -> Any:
    """The softmax of each sequence of scores."""
    return _sequence_softmax(input, _offsets(input, "sequence_softmax"), name)


@operation()
def _sequence_windows(x: Tensor, offsets: Tensor, first: int, size: int) -> Tensor:
    starts, ends, owners = _bounds(x, offsets)
    rows, width = x.shape
    wanted = prim.iota([rows, size], 0) + prim.iota([rows, size], 1) + first
    low, high = (select(bound, owners, 0).reshape([rows, 1]) for bound in (starts, ends))
    inside = (wanted >= low) & (wanted < high)
    found = select(x, prim.where(inside, wanted, 0), 0)
    return prim.where(inside.reshape([rows, size, 1]), found, 0).reshape([rows, size * width])


def sequence_conv(
    input: Any,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Any:
    """`linear` of a window at each row, from `padding_start` on, with zeros beyond its sequence."""
    owner = Owner("sequence_conv", name, input.dtype)
    if input.ndim != 2 or filter_stride != 1 or not padding:
        raise error(ValueError, owner.callee, "takes a matrix, a stride of 1, and padding")
    first = -(filter_size // 2) if padding_start is None else padding_start
    windows = _sequence_windows(input, _offsets(input, owner.callee), first, filter_size)
    weight = owner.weight([windows.shape[1], num_filters], param_attr)
    return activated(
        linear(windows, weight, owner.bias([num_filters], bias_attr)), act, owner.callee
    )


@operation()
def _sequence_expand(x: Tensor, y: Tensor, offsets: Tensor) -> Tensor:
    _, ends, owners = _bounds(y, offsets)
    return select(
        conformed(x, [*ends.shape, *x.shape[1:]], "needs a row for each sequence"), owners, 0
    )


def sequence_expand(x: Any, y: Any, ref_level: int = -1, name: str | None = None) -> Any:
    """Each row of `x`, once for each row of the corresponding sequence of `y`."""
    callee = "sequence_expand"
    if ref_level not in (-1, 0) or _offsets_if_any(x, callee) is not None:
        raise error(NotImplementedError, callee, "only rows can be repeated, by one level of y")
    return _sequence_expand(x, y, _offsets(y, callee), name)
