"""A table's gradient as some rows and their values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from oarlock._eager.storage import Storage
from oarlock._eager.tensor import Tensor

Parts = list[tuple[Tensor, Tensor]]


class RowGradient(Tensor):
    """It stays a list of `parts`, each of rows and values, until its elements are needed.

    Then `spread` makes a whole table of them, and it is a tensor like any other.
    """

    def __init__(self, parts: Parts, spread: Callable[[Parts], Tensor]) -> None:
        self.parts, self._spread = parts, spread

    @cached_property
    def _storage(self) -> Storage:  # type: ignore[override]
        storage, self.parts = self._spread(self.parts)._storage, []
        return storage

    def __add__(self, other: Any) -> Any:
        if in_parts(self) and in_parts(other):
            return RowGradient(self.parts + other.parts, self._spread)
        return super().__add__(other)


def in_parts(gradient: Any) -> bool:
    return type(gradient) is RowGradient and "_storage" not in vars(gradient)
