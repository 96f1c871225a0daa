"""NumPy's ways to join and cut tensors, which name an axis by its direction."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.creation import to_tensor
from oarlock._ops.gathering import axis_to_pick
from oarlock._ops.joining import concat, cut_into, split, unstack
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.reshaping import unsqueeze
from oarlock._ops.shapes import integers
from oarlock._ops.slicing import span_of

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "hstack", "vstack", "row_stack", "dstack",
    "column_stack", "tensor_split", "hsplit", "vsplit", "dsplit", "split_with_sizes",
]  # fmt: skip

# The axes to insert, by the number that a tensor has.
_VECTOR, _ROW, _COLUMN = [[0]], [[0, 1], [0]], [[0, 1], [1]]
_VOLUME = [[0, 1, 2], [0, 2], [2]]


def _raised(x: Any, insertions: Sequence[list[int]]) -> Any:
    return unsqueeze(x, insertions[x.ndim]) if x.ndim < len(insertions) else x


def as_rows(x: Any) -> Any:
    return _raised(x, _ROW)


def _each_raised(inputs: Sequence[Any], insertions: Sequence[list[int]]) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        inputs = inputs[0] if any(isinstance(x, TensorBase) for x in inputs[0]) else inputs
    found = [_raised(x if isinstance(x, TensorBase) else to_tensor(x), insertions) for x in inputs]
    return found[0] if len(found) == 1 else found


def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least one axis. Several give a list."""
    return _each_raised(inputs, _VECTOR)


def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least two axes: a vector becomes a row."""
    return _each_raised(inputs, _ROW)


def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least three axes: those of `atleast_2d`, and a last one."""
    return _each_raised(inputs, _VOLUME)


def _list_rows(given: dict[str, Any]) -> None:
    """As in NumPy, one tensor stands for the list of its rows."""
    if isinstance(given["x"], TensorBase):
        given["x"] = unstack(given["x"])


@operation(prepare=_list_rows, rejoin=lambda parts: hstack(parts))
def hstack(x: Tensors) -> Tensor:
    """Joins along the second axis, or vectors end to end."""
    return concat([_raised(part, _VECTOR) for part in x], int(any(part.ndim > 1 for part in x)))


@operation(prepare=_list_rows, rejoin=concat)
def vstack(x: Tensors) -> Tensor:
    """Joins along the first axis, with vectors as rows."""
    return concat([as_rows(part) for part in x], 0)


row_stack = vstack


@operation(prepare=_list_rows, rejoin=hstack)
def column_stack(x: Tensors) -> Tensor:
    """Joins along the second axis, with vectors as columns."""
    return concat([_raised(part, _COLUMN) for part in x], 1)


@operation(prepare=_list_rows, rejoin=partial(concat, axis=2))
def dstack(x: Tensors) -> Tensor:
    """Joins along the third axis, after `atleast_3d`."""
    return concat([_raised(part, _VOLUME) for part in x], 2)


_CUTS = dict.fromkeys(["indices_or_sections", "indices", "sections"], "num_or_indices")


@operation(aliases=_CUTS, returns=list)
def tensor_split(x: Tensor, num_or_indices: Any, axis: Any = 0) -> list[Tensor]:
    """Cuts at these indices, or into so many parts, of which the first may be longer by one."""
    size = x.shape[k := axis_to_pick(x, axis)]
    if isinstance(count := num_or_indices, int):
        if count < 1:
            raise ValueError(f"cannot cut into {count} parts")
        return cut_into(x, k, [(size + count - 1 - position) // count for position in range(count)])
    cuts = integers(num_or_indices, "the indices")
    spans = [span_of(size, *pair, 1) for pair in pairwise([None, *cuts, None])]
    if cuts == sorted(cut for cut in cuts if isinstance(cut, int) and cut >= 0):
        return cut_into(x, k, [span.length for span in spans])
    return [prim.narrow(x, k, *span) for span in spans]  # which may overlap


def _split_of(callee: str, x: Any, cuts: Any, axis: int, least: int, name: str | None) -> Any:
    if isinstance(x, TensorBase) and x.ndim < least:
        raise error(ValueError, callee, f"takes at least {least} axes, but got {x.shape}")
    return tensor_split(x, cuts, axis, name)


@aliased(**_CUTS)
def hsplit(x: Any, num_or_indices: Any, name: str | None = None) -> Any:
    """`tensor_split` along the second axis, or along a vector."""
    return _split_of("hsplit", x, num_or_indices, int(getattr(x, "ndim", 0) > 1), 1, name)


@aliased(**_CUTS)
def vsplit(x: Any, num_or_indices: Any, name: str | None = None) -> Any:
    """`tensor_split` along the first of at least two axes."""
    return _split_of("vsplit", x, num_or_indices, 0, 2, name)


@aliased(**_CUTS)
def dsplit(x: Any, num_or_indices: Any, name: str | None = None) -> Any:
    """`tensor_split` along the third axis."""
    return _split_of("dsplit", x, num_or_indices, 2, 3, name)


def split_with_sizes(self: Any, split_sizes: Sequence[int], dim: int = 0) -> Any:
    """`split` into parts of these lengths."""
    if any(size < 0 for size in split_sizes):
        raise error(ValueError, "split_with_sizes", f"{split_sizes} has a negative length")
    return split(self, list(split_sizes), dim)
