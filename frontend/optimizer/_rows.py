"""Lets an update work on just the rows that a sparse gradient touches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock._core.operations import operation
from oarlock._eager.rows import RowGradient
from oarlock._ops.embedding import joined
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.shapes import conformed


@operation(returns=tuple)
def _merge_rows(rows: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    count, width = values.shape
    rows = conformed(rows, [count], "needs values for each row")
    ordered = prim.gather(rows, prim.argsort(rows, count=count, descending=False), axis=0)
    last = (prim.search(ordered, rows, right=True) - 1).reshape([count, 1]).broadcast(values.shape)
    wide = values.cast(values.dtype.computed_as)
    return ordered, prim.scatter_add(wide, last, axis=0, size=count).cast(values.dtype)


def merged(gradient: RowGradient) -> tuple[Any, Any]:
    """The rows in order, and their values. A row that repeats has zeros, and last its total."""
    rows, values = _merge_rows(*joined(gradient.parts))
    return rows, values


def _index(table: Tensor, rows: Tensor) -> Tensor:
    return rows.reshape([*rows.shape, 1]).broadcast([*rows.shape, table.shape[1]])


@operation()
def _take_rows(table: Tensor, rows: Tensor) -> Tensor:
    return prim.gather(table, _index(table, rows), axis=0)


@operation(returns=tuple, writes=("table",))
def _put_rows(table: Tensor, rows: Tensor, values: Tensor) -> tuple[Tensor]:
    index = _index(table, rows)
    values = conformed(values, index.shape, "needs values for each row")
    return (prim.scatter(table, index, values, axis=0, combine="set"),)


@contextmanager
def narrowed(state: dict[str, Any], rows: Any) -> Iterator[dict[str, Any]]:
    """The state with those rows in the place of each table. At the end they are written back."""
    parts = {k: _take_rows(x, rows) for k, x in state.items() if x is not None and x.ndim == 2}
    parameter, stand_in = state["parameter"], parts["parameter"]
    stand_in.name, stand_in._has_sparse_gradient = parameter.name, True
    yield state | parts
    for key, part in parts.items():
        _put_rows(state[key], rows, part)
