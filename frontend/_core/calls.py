"""A call of a Paddle function, as data."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple


class Slot:
    """Stands in a call's arguments for one of its operands."""

    def __init__(self, position: int) -> None:
        self.position = position
        self._text = f"%{position}"

    def __repr__(self) -> str:
        return self._text


slot = cache(Slot)


class Call(NamedTuple):
    """`arguments` pairs names with None, numbers, strings, dtypes, slots and tuples of those."""

    name: str
    arguments: tuple[tuple[str, Any], ...]

    def bound(self, operands: Any) -> dict[str, Any]:
        """The arguments, with `operands` in the slots."""

        def bind(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(bind, value))
            return operands[value.position] if isinstance(value, Slot) else value

        return {name: bind(value) for name, value in self.arguments}


class Runtime(NamedTuple):
    """A Python number as an operand. `role` is "number" or "size", as `pd.example` has them."""

    role: str
    value: Any
