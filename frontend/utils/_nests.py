"""Nested lists, tuples and dicts. As in Paddle, a dict's leaves are in the order of its keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from oarlock._core import trees
from oarlock._core.lines import error

__all__ = [
    "assert_same_structure", "convert_to_list", "flatten", "is_sequence", "map_structure",
    "pack_sequence_as", "to_sequence",
]  # fmt: skip


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, list | tuple | dict)


def to_sequence(nest: Any) -> Any:
    return nest if is_sequence(nest) else [nest]


def _parts(nest: Any) -> Sequence[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else nest


def flatten(nest: Any) -> list[Any]:
    return [x for part in _parts(nest) for x in flatten(part)] if is_sequence(nest) else [nest]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Undoes `flatten`."""
    count = len(trees.leaves(structure))
    if count != len(flat_sequence):
        text = f"the structure has {count} leaves, but there are {len(flat_sequence)} values"
        raise error(ValueError, "pack_sequence_as", text)
    numbered = trees.rebuilt(structure, iter(range(count)))
    values = dict(zip(flatten(numbered), flat_sequence, strict=True))
    return trees.mapped(values.__getitem__, numbered)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    rows = zip(*map(flatten, structure), strict=True)
    return pack_sequence_as(structure[0], [func(*row) for row in rows])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    try:
        trees.leaves(nest2, nest1)
    except ValueError as problem:
        raise error(ValueError, "assert_same_structure", f"got {problem}") from None
    if check_types and trees.mapped(lambda x: 0, nest1) != trees.mapped(lambda x: 0, nest2):
        raise error(TypeError, "assert_same_structure", "one has a list where the other a tuple")


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """One number for each of `n` axes."""
    kind = Integral if dtype is int else dtype
    values = list(value) if hasattr(value, "__iter__") else [value] * n
    if len(values) != n or not all(isinstance(x, kind) for x in values):
        text = f"{name} must be one {dtype.__name__} or {n} of them, but is {value!r}"
        raise error(ValueError, "convert_to_list", text)
    return values
