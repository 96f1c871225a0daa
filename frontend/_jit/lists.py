"""In a Program, a list of tensors that a branch or a loop appends to is one stacked tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._ops import arrays, creation, joining, reshaping
from oarlock._static.program import Variable


class Rows(Variable):
    """Indexing and `for` work on it as on the list."""

    def _refuse(self, other: Any) -> Any:
        text = "a list whose length depends on a tensor takes append, len, indices, stack or concat"
        raise error(NotImplementedError, "to_static", text)

    __add__ = __radd__ = __mul__ = __rmul__ = _refuse


def as_rows(x: Any) -> Rows:
    """Marks a new Variable."""
    x.__class__ = Rows
    return x


def rows_of(items: list[Any], model: Any) -> Rows:
    if items:
        return as_rows(joining.stack(items))
    return as_rows(creation.zeros([0, *(abs(size) for size in model.shape)], model.dtype))


def grown(rows: Any, x: Any) -> Rows:
    if -1 in x.shape:  # which an empty list could only guess
        found = reshaping.shape(x)
        rows = rows.reshape([0, *(found[k] if n == -1 else n for k, n in enumerate(x.shape))])
    return as_rows(joining.concat([rows, x.unsqueeze(0)]))


def _taking_rows(function: Any, joins: bool) -> Callable[..., Any]:
    def of_rows(x: Rows, axis: int = 0, name: Any = None, *, dim: int | None = None) -> Any:
        axis = range(x.ndim - joins)[axis if dim is None else dim]
        return x.moveaxis(0, axis).flatten(axis, axis + 1) if joins else x.moveaxis(0, axis)

    def either(*args: Any, **keywords: Any) -> Any:
        x = args[0] if args else keywords.get("x")
        return (of_rows if isinstance(x, Rows) else function)(*args, **keywords)

    return either


stack, concat = _taking_rows(arrays.stack, False), _taking_rows(arrays.concat, True)
