"""The place where new ops go, so that rules can be written as plain formulas."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, StringAttr
from xdsl.ir import Block, Operation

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


def line_of(location: LocationAttr) -> str:
    if isinstance(location, FileLineColLoc):
        return f"{location.filename.data}:{location.line.data}"
    return "<unknown>"
