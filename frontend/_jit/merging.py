"""Makes a branch or a loop of Python functions that set variables.

A variable may hold lists, tuples and dicts. A number in it that comes to differ becomes a tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import CellType
from typing import Any, Protocol

import numpy as np

from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import leaves, rebuilt
from oarlock._eager.tensor import Tensor
from oarlock._jit import effects
from oarlock._jit.lists import Rows, as_rows, rows_of
from oarlock._jit.numbers import DTYPES, Numeric, converted, numeric
from oarlock._jit.pending import Uncapturable
from oarlock._ops import creation

UNSET: Any = object()  # what a variable without a value holds
_KINDS = list(DTYPES)
_MOST_DISCOVERIES = 64


def declared_shape(x: Any) -> list[int]:
    """With -1 for a size that depends on data."""
    return list(x._storage.form.shape if isinstance(x, Tensor) else x.shape)


class Given:
    """A tensor as a branch leaves it. `ref` is the mode's."""

    def __init__(self, x: Any, ref: Any) -> None:
        self.tensor, self.dtype, self.shape, self.ref = x, x.dtype, declared_shape(x), ref


Pairing = Callable[[list[Any], list[Any]], list[tuple[Given, Given]]]
Turn = Callable[[list[Any]], tuple[Any, list[Any]]]


class Mode(Protocol):
    def given(self, x: Any) -> Given: ...

    def branch(self, flag: Any, functions: Sequence[Callable[[], Any]], pair: Pairing) -> list[Any]:
        """Each function returns a list. `pair` gets the two, with a `Given` for each tensor."""

    def loop(self, flag: Any, carries: Sequence[Any], turn: Turn) -> list[Any]:
        """`turn` gives the next flag and carries, and may be called more than once."""


class Variables:
    """The cells that a statement assigns. Those that are `live` may be read later."""

    def __init__(self, cells: dict[str, Any], live: Sequence[str]) -> None:
        self.cells, self.live = cells, list(live)

    def get(self) -> dict[str, Any]:
        values = dict.fromkeys(self.cells, UNSET)
        for name, cell in self.cells.items():
            with suppress(ValueError):
                values[name] = cell.cell_contents
        return values

    def set(self, values: dict[str, Any]) -> None:
        for name, cell in self.cells.items():
            if (value := values.get(name, UNSET)) is not UNSET:
                cell.cell_contents = value
            elif type(cell) is CellType:
                cell.cell_contents = None
                del cell.cell_contents

    def track(self, found: effects.Discovery) -> bool:
        """False if a statement around this one has to do so first."""
        if isinstance(target := found.target, effects.Place):
            if not effects.is_tracked(target):
                return False
            self.cells, self.live = self.cells | {target.name: target}, [*self.live, target.name]
            return True
        items = self.cells[target].cell_contents
        if is_own := effects.depth_of(items) == effects.depth():
            self.cells[target].cell_contents = rows_of(items, found.model)
        return is_own


def _discovering(build: Callable[..., None]) -> Callable[..., None]:
    def again(mode: Mode, flag: Any, body: Any, variables: Variables) -> None:
        for _ in range(_MOST_DISCOVERIES):
            try:
                return build(mode, flag, body, variables)
            except effects.Discovery as found:
                if not variables.track(found):
                    raise
        raise Uncapturable("it assigns to too many attributes or items")

    return again


def _label(name: str) -> str:
    return "its result" if name.startswith("_jit") else repr(name.partition("@")[0])


def _leaves(name: str, tree: Any, model: Any) -> list[Any]:
    if tree is UNSET:
        return [UNSET] * len(leaves(model))
    try:
        return leaves(tree, model)
    except ValueError as misfit:
        raise Uncapturable(f"{_label(name)} would be both {misfit}") from None


def number_kind(x: Any) -> type | None:
    """None if it is no number."""
    x = x.tensor if isinstance(x, Given) else x
    if isinstance(x, Numeric):
        return next(kind for kind, dtype in DTYPES.items() if dtype is x.dtype)
    kind = type(x.item() if isinstance(x, np.generic) else x)
    return kind if kind in DTYPES else None


def _is_same(a: Any, b: Any) -> bool:
    is_plain = type(a) is type(b) and isinstance(a, int | float | str | np.generic)
    return a is b or (is_plain and repr(a) == repr(b))


def _like(name: str, x: Any, model: Any) -> Any:
    """A tensor for a number or a missing value, that can stand where `model` does."""
    kind, wanted = number_kind(x), number_kind(model)
    if wanted and (kind or x is UNSET):
        return converted(0 if x is UNSET else x, max(kind or bool, wanted, key=_KINDS.index))
    if isinstance(model, Given | TensorBase) and (kind or x is UNSET):
        shape = [1 if size == -1 else size for size in declared_shape(model)]
        if x is UNSET or isinstance(x, Numeric) or model.dtype.is_float or x == int(x):
            return creation.full(shape, 0 if x is UNSET else x, model.dtype)
    first, second = (
        "a tensor" if isinstance(y, Given | TensorBase) else repr(y) for y in (x, model)
    )
    raise Uncapturable(f"{_label(name)} would be both {first} and {second}")


def _require_alike(name: str, a: Any, b: Any) -> None:
    if len({(x.dtype, len(declared_shape(x)), number_kind(x)) for x in (a, b)}) > 1:
        first, second = (
            kind.__name__ if (kind := number_kind(x)) else f"{x.dtype.label}{declared_shape(x)}"
            for x in (a, b)
        )
        raise Uncapturable(f"{_label(name)} would be both {first} and {second}")


def _can_vary(x: Any) -> bool:
    return isinstance(x, Given | TensorBase) or number_kind(x) is not None


def _marked(x: Any, model: Any) -> Any:
    if isinstance(model.tensor if isinstance(model, Given) else model, Rows):
        return as_rows(x)
    return numeric(x) if number_kind(model) else x


def _either(mode: Mode, name: str, a: Any, b: Any, pairs: list[tuple[Given, Given]]) -> Any:
    """The leaf that holds for both branches, or a `Given` that stands for the next of `pairs`."""
    first, second = (x.tensor if isinstance(x, Given) else x for x in (a, b))
    if _is_same(first, second) or (b is UNSET and not _can_vary(a)):
        return first
    if a is UNSET and not _can_vary(b):
        return second
    a = a if isinstance(a, Given) else mode.given(_like(name, a, b))
    b = b if isinstance(b, Given) else mode.given(_like(name, b, a))
    _require_alike(name, a, b)
    pairs.append((a, b))
    return a


@_discovering
def branch(
    mode: Mode, flag: Any, functions: Sequence[Callable[[], Any]], variables: Variables
) -> None:
    before = variables.get()
    found: list[dict[str, Any]] = []
    merged: dict[str, tuple[Any, list[Any]]] = {}  # a model, and its leaves

    def run(function: Callable[[], Any]) -> list[Any]:
        with effects.region(variables.cells):
            function()
        values = variables.get()
        variables.set(before)
        found.append({name: values[name] for name in variables.live})
        return leaves(found[-1])

    def pair(*sides: list[Any]) -> list[tuple[Given, Given]]:
        pairs: list[tuple[Given, Given]] = []
        trees = [rebuilt(x, iter(side)) for x, side in zip(found, sides, strict=True)]
        for name in variables.live:
            a, b = (values[name] for values in found)
            model = b if a is UNSET else a
            if a is b:
                merged[name] = None, [a]
            else:
                both = zip(*(_leaves(name, tree[name], model) for tree in trees), strict=True)
                merged[name] = model, [_either(mode, name, x, y, pairs) for x, y in both]
        return pairs

    try:
        results = iter(mode.branch(flag, [partial(run, x) for x in functions], pair))
    finally:
        variables.set(before)

    def result(x: Any) -> Any:
        return _marked(next(results), x) if isinstance(x, Given) else x

    variables.set({k: rebuilt(model, map(result, items)) for k, (model, items) in merged.items()})


class _Again(BaseException):
    """A turn has shown that the loop has more to carry. It left these `values`."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values


def _fits(a: Any, b: Any) -> bool:
    """Whether a leaf that starts as `a` can become `b`."""
    if not isinstance(a, TensorBase):
        return b is UNSET or _is_same(a, b)
    start, end = number_kind(a), number_kind(b)
    return not start or b is UNSET or bool(end and _KINDS.index(end) <= _KINDS.index(start))


def _widened(name: str, start: Any, end: Any) -> Any:
    """A variable's first value, with tensors where a turn has changed it to `end`."""
    model = end if start is UNSET else start
    pairs = zip(_leaves(name, start, model), _leaves(name, end, model), strict=True)
    return rebuilt(
        model,
        (
            a if _fits(a, b) else b if a is UNSET and not _can_vary(b) else _like(name, a, b)
            for a, b in pairs
        ),
    )


@_discovering
def loop(mode: Mode, flag: Any, step: Callable[[], Any], variables: Variables) -> None:
    """`step` takes a turn, and gives the next flag."""
    before = variables.get()
    first = {name: before[name] for name in variables.live}

    def filled(carries: Sequence[Any]) -> dict[str, Any]:
        supply = iter(carries)
        items = (
            _marked(next(supply), x) if isinstance(x, TensorBase) else x for x in leaves(first)
        )
        return rebuilt(first, items)

    def turn(carries: list[Any]) -> tuple[Any, list[Any]]:
        variables.set(filled(carries))
        with effects.region(variables.cells):
            again = step()
        values, following = variables.get(), []
        variables.set({})
        for name, start in first.items():
            if start is UNSET and values[name] is not UNSET:
                raise _Again(values)
            for a, b in zip(leaves(start), _leaves(name, values[name], start), strict=True):
                if not _fits(a, b):
                    raise _Again(values)
                if isinstance(a, TensorBase):
                    is_ready = isinstance(b, TensorBase) and number_kind(a) is number_kind(b)
                    following.append(b if is_ready else _like(name, b, a))
                    _require_alike(name, a, following[-1])
        return again, following

    try:
        while True:
            carries = [x for x in leaves(first) if isinstance(x, TensorBase)]
            try:
                last = mode.loop(flag, carries, turn)
                break
            except _Again as again:
                first = {name: _widened(name, x, again.values[name]) for name, x in first.items()}
    finally:
        variables.set(before)
    variables.set(filled(last))
