"""Describes arguments so that a call can be recognised without checking them again."""

from __future__ import annotations

from typing import Any

from oarlock.dialects.dtypes import DType

NUMBERS = (bool, int, float, complex)


def described(value: Any, numeric: bool, taken: list[Any]) -> Any:
    """Part of a key, or NotImplemented. Tensors, and numbers if `numeric`, go into `taken`.

    Types are in the key, since to Python 1, 1.0 and True are all the same.
    """
    kind = type(value)
    if numeric and (kind in NUMBERS and (kind is not int or abs(value) < 2**63)):
        taken.append(value)
        return kind
    if kind is int or kind is str or value is None:
        return value
    if kind is list or kind is tuple or kind is range or isinstance(value, list):
        items = [item if type(item) is int else described(item, False, taken) for item in value]
        return NotImplemented if NotImplemented in items else (list, *items)
    if kind is bool or kind is float:
        return kind, value or repr(value)  # which tells -0.0 from 0.0
    if kind is DType:
        return kind, id(value)
    if (storage := getattr(value, "_storage", None)) is None:
        return NotImplemented
    taken.append(value)
    return storage.form
