"""The place where new ops go, so that rules can be written as plain formulas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Block, Operation

OpT = TypeVar("OpT", bound=Operation)

_place: ContextVar[tuple[Block | Operation, LocationAttr | None]] = ContextVar("place")


@contextmanager
def building(
    place: Block | Operation | None, location: LocationAttr | None = None
) -> Iterator[None]:
    """Puts new ops at the end of a block, or before an op, and gives them the user's line.

    Without a place, they go where they would have gone.
    """
    if place is None:
        place = _place.get()[0]
    elif location is None and isinstance(place, Operation):
        location = place.location
    token = _place.set((place, location or _place.get((None, None))[1]))
    try:
        yield
    finally:
        _place.reset(token)


def current_block() -> Block:
    place = _place.get()[0]
    assert isinstance(place, Block)
    return place


def insert(op: OpT) -> OpT:
    place, location = _place.get()
    if location is not None:
        op.location = location
    if isinstance(place, Block):
        place.add_op(op)
    else:
        assert place.parent is not None
        place.parent.insert_op_before(op, place)
    return op


def erase(op: Operation) -> None:
    op.detach()
    op.erase(safe_erase=False)


def line_location(file: str, line: int) -> LocationAttr:
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(0))


def in_call(name: str, location: LocationAttr) -> LocationAttr:
    return NameLoc(StringAttr(name), location)


def numbered(location: LocationAttr, number: int) -> LocationAttr:
    """The column tells the calls on one line apart."""
    if isinstance(location, NameLoc) and isinstance(line := location.location, FileLineColLoc):
        return NameLoc(location.desc, FileLineColLoc(line.filename, line.line, IntAttr(number)))
    return location


def in_gradient(location: LocationAttr) -> LocationAttr:
    if isinstance(location, NameLoc):
        return NameLoc(StringAttr(f"{location.desc.data}_grad"), location.location)
    return location


def together(locations: Iterable[LocationAttr], note: Attribute | None = None) -> LocationAttr:
    """The note is for those who explore the program. Like any location, it changes no code."""
    parts = dict.fromkeys(part for location in locations for part in _parts(location))
    return FusedLoc(ArrayAttr(parts), note or NoneAttr())


def _parts(location: Any) -> list[Any]:
    return list(getattr(location, "locations", [location]))


def calls_at(location: LocationAttr) -> list[str]:
    return [x.desc.data.lstrip("_") for x in _parts(location) if isinstance(x, NameLoc)]


def lines_at(location: LocationAttr) -> list[str]:
    places = (x.location if isinstance(x, NameLoc) else x for x in _parts(location))
    known = (x for x in places if isinstance(x, FileLineColLoc))
    return list(dict.fromkeys(f"{x.filename.data}:{x.line.data}" for x in known))


def line_of(location: LocationAttr) -> str:
    """Of several, the first."""
    return next(iter(lines_at(location)), "<unknown>")
