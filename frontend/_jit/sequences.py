"""What a `for` goes through, when only the run can tell how long that is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._jit.numbers import converted


def _itself(position: Any) -> Any:
    return position


class Counted:
    """`item(k)` for each k in a range that has a tensor among its bounds."""

    def __init__(
        self, start: Any, stop: Any, step: Any, item: Callable[..., Any] = _itself
    ) -> None:
        self.bounds, self.item = Bounds(start, stop, step), item

    def at_hand(self) -> Iterable[Any]:
        positions = range(*map(int, self.bounds))
        return positions if self.item is _itself else map(self.item, positions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.at_hand())

    def numbered(self) -> Counted:
        """The same items, for positions from 0."""
        start, stop, step = self.bounds.as_numbers()
        count = converted(-((start - stop) // step), int)
        return Counted(0, count, 1, lambda k: self.item(start + k * step))


class Bounds(NamedTuple):
    start: Any
    stop: Any
    step: Any

    def as_numbers(self) -> list[Any]:
        return [converted(x, int) if isinstance(x, TensorBase) else x for x in self]


def ranged(*bounds: Any) -> Counted:
    if any(isinstance(x, TensorBase) and x.dtype.is_float for x in bounds):
        raise error(TypeError, "range", "a tensor of floats cannot be a bound")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return Counted(start, stop, step)


def enumerated(items: Counted, start: Any = 0) -> Counted:
    items = items.numbered()
    return Counted(*items.bounds, lambda k: (k + start, items.item(k)))


def backwards(items: Counted) -> Counted:
    items = items.numbered()
    return Counted(items.bounds.stop - 1, -1, -1, items.item)


def zipped(*each: Counted) -> Counted:
    each = tuple(x.numbered() for x in each)
    count = reduce(lambda a, b: a.minimum(b), (x.bounds.stop for x in each))
    return Counted(0, count, 1, lambda k: tuple([x.item(k) for x in each]))
