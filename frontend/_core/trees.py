"""Lists, tuples and dicts, nested to any depth, as their leaves and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any


def leaves(tree: Any, model: Any = NotImplemented) -> list[Any]:
    """In the order of `model`, if there is one. A ValueError says that the two differ."""
    model = tree if model is NotImplemented else model
    if _outline(tree) != _outline(model):
        raise ValueError(f"{_outline(model)} and {_outline(tree)}")
    if isinstance(model, dict):
        return [leaf for key in model for leaf in leaves(tree[key], model[key])]
    if isinstance(model, list | tuple):
        return [leaf for pair in zip(tree, model, strict=True) for leaf in leaves(*pair)]
    return [tree]


def rebuilt(model: Any, values: Iterator[Any]) -> Any:
    """A tree like `model`, with these leaves."""
    if isinstance(model, dict):
        return {key: rebuilt(item, values) for key, item in model.items()}
    if isinstance(model, list | tuple):
        items = [rebuilt(item, values) for item in model]
        return getattr(model, "_make", type(model))(items)
    return next(values)


def mapped(function: Callable[..., Any], *trees: Any) -> Any:
    """A tree like the first, of `function` of the leaves that the trees have in the same place."""
    return rebuilt(trees[0], map(function, *(leaves(tree, trees[0]) for tree in trees)))


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict of {sorted(tree, key=repr)}"
    return f"a sequence of {len(tree)}" if isinstance(tree, list | tuple) else "a single value"


def as_list(value: Any) -> list[Any]:
    """For an argument that may be one item, several, or None."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
