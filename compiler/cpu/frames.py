"""LLVM functions that read a program's symbols from its frame, or from its ledger if late."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from xdsl.dialects import func

from oarlock.compiler.llvm.function import Function
from oarlock.compiler.signature import results_of, symbols_of
from oarlock.dialects import flow, sizes
from oarlock.dialects.sizes import Dim
from oarlock.runtime.artifact import Ledger, Slot

_Item = TypeVar("_Item")
_MOST_SYMBOLS = 64  # of a formula that is computed in place


def word(f: Function, array: str, position: int, depth: int = -1) -> str:
    """The address of one of an array's 64-bit words."""
    return f.let(f"getelementptr i64, ptr {array}, i64 {position}", depth)


def slot(f: Function, array: str, position: int, type: str = "ptr") -> str:
    """Loads that word."""
    return f.let(f"load {type}, ptr {word(f, array, position)}")


def _numbered(items: Iterable[_Item], first: int) -> dict[_Item, int]:
    return {item: position for position, item in enumerate(items, first)}


class Layout:
    """The words of a program's frame, and those of the `late` symbols in its ledger."""

    def __init__(self, program: func.FuncOp) -> None:
        self.early = _numbered(symbols_of(program), Slot.SYMBOLS)
        self.late = _numbered(flow.late_symbols_of(program), Ledger.SYMBOLS)
        outside, first = [*program.args, *results_of(program)], Slot.SYMBOLS + len(self.early)
        self.tensors = _numbered(outside, first)
        self.kept = first + len(outside)


class LongFormulas:
    """Each formula of many symbols is a function, since LLVM's time grows faster than a block."""

    def __init__(self, layout: Layout, owner: str) -> None:
        self.layout, self._owner = layout, owner
        self._names: dict[Dim, str] = {}
        self._unwritten = deque[Dim]()

    def name(self, size: Dim) -> str:
        if size not in self._names:
            self._names[size] = f"@size{len(self._names)}.{self._owner}"
            self._unwritten.append(size)
        return self._names[size]

    def texts(self) -> Iterator[str]:
        """Of all that were named, and of their long parts."""
        while self._unwritten:
            size = self._unwritten.popleft()
            f = FramedFunction(self, computes=size)
            f.line(f"ret i64 {f.formula(size)}")
            yield f.text(f"define internal i64 {self._names[size]}(ptr %frame) #0")


class FramedFunction(Function):
    """It has a `%frame`, and reads a symbol when a formula first needs it.

    If it `sets_late` symbols, it reads those again in each scope.
    """

    def __init__(self, long: LongFormulas, sets_late: bool = False, computes: Dim = 0) -> None:
        super().__init__()
        self._long, self.layout = long, long.layout
        self._sets_late, self._computes = sets_late, computes

    @cached_property
    def ledger(self) -> str:
        return self.let(f"load ptr, ptr {word(self, '%frame', Slot.STATUS, 0)}", 0)

    def _home(self, symbol: str) -> int:
        if symbol in self._depths:
            return self._depths[symbol]
        if symbol in self.layout.late:
            return len(self.scopes) - 1 if self._sets_late else 0
        return 0 if symbol in self.layout.early else super()._home(symbol)

    def _expression(self, size: sizes.Size, depth: int) -> str:
        if name := sizes.name_of(size):
            if name in self.layout.late:
                return f"load i64, ptr {word(self, self.ledger, self.layout.late[name], depth)}"
            return f"load i64, ptr {word(self, '%frame', self.layout.early[name], depth)}"
        if self._is_worth_a_call(size):
            return f"call i64 {self._long.name(size)}(ptr %frame)"
        return super()._expression(size, depth)

    def _is_worth_a_call(self, size: sizes.Size) -> bool:
        if len(size.symbols) <= _MOST_SYMBOLS or size == self._computes:
            return False
        # The callee sees only the frame, and not what this function has defined or added up.
        is_begun = len(size.terms) > 1 and self._has(self._addends(size)[0])
        return size.symbols.isdisjoint(self._depths) and not is_begun
