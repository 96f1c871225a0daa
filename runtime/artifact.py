"""What the compiler hands to the runtime: machine code, and how to call it."""

from __future__ import annotations

import json
import marshal
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np

ENTRY = "oarlock_entry"
UNANSWERED = -2  # in place of a check's code, when a host call was not carried out
PAUSE = -1  # in place of a host call's number, when Python is only to handle its signals
MOST_AXES = 64  # of a tensor, as of NumPy's arrays
MOST_GUARDED_VALUES = 64  # elements of a tensor that is used as axes or as a shape

# A number, a symbol, or a sum of terms. A term lists its factors: a number, then symbols and
# `[function, formula, formula]`.
Formula: TypeAlias = int | str | list[Any]

_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "floordiv": lambda a, b: a // b if b else 0,
    "max": max,
    "min": min,
    "broadcast": lambda a, b: b if a == 1 else a,
    "power_of_two": lambda size, most: min(1 << max(size - 1, 0).bit_length(), most),
}
RELATIONS: dict[str, Callable[[int], bool]] = {
    "zero": lambda size: size == 0,
    "nonzero": lambda size: size != 0,
    "nonnegative": lambda size: size >= 0,
}


class Slot(IntEnum):
    """The frame, an array of 64-bit words, which is the entry function's one argument."""

    LAUNCH = 0  # the pool's function that runs a kernel's tasks
    POOL = 1
    STATUS = 2  # two words: a failed check's code, and the value that failed it
    ARENA = 3
    SCRATCH = 4
    # The symbols' values; then the addresses of the arguments, of the results and of the memory
    # that the prologue fills; then whether it has to run.
    SYMBOLS = 5


class Ledger(IntEnum):
    """The words at the status's address, in a program that has late symbols."""

    THREADS = 2
    SYMBOLS = 3  # their values; then two words for each cell, its address and its size
    SCRATCH_CELL = 0  # the number of the cell that stands in for `Slot.SCRATCH`

    @classmethod
    def cell(cls, late_symbols: int, number: int) -> int:
        return cls.SYMBOLS + late_symbols + 2 * number


def evaluate(formula: Formula, symbols: Mapping[str, int]) -> int:
    def factor(part: Any) -> int:
        if isinstance(part, list):
            return _FUNCTIONS[part[0]](evaluate(part[1], symbols), evaluate(part[2], symbols))
        return evaluate(part, symbols)

    if isinstance(formula, list):
        return sum(math.prod(map(factor, term)) for term in formula)
    return symbols[formula] if isinstance(formula, str) else formula


class Formulas:
    """Evaluates many at once. A network's sizes are nested, so most of their parts are shared."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        # A part is a number, a symbol, or a function with the positions of two earlier parts.
        positions: dict[Any, int] = {}

        def place(part: Any) -> int:
            return positions.setdefault(part, len(positions))

        def joined(function: Callable[[int, int], int], parts: list[int]) -> int:
            return reduce(lambda a, b: place((function, a, b)), parts)

        def factor(part: Any) -> int:
            if isinstance(part, list):
                return place((_FUNCTIONS[part[0]], whole(part[1]), whole(part[2])))
            return place(part)

        def whole(formula: Formula) -> int:
            if not isinstance(formula, list):
                return place(formula)
            terms = [joined(operator.mul, list(map(factor, reversed(term)))) for term in formula]
            return joined(operator.add, terms)

        self._wanted = list(map(whole, formulas))
        self._numbers = [part if type(part) is int else 0 for part in positions]
        self._symbols = [(k, part) for part, k in positions.items() if type(part) is str]
        self._steps: list[Any] = [
            (k, *part) for part, k in positions.items() if type(part) is tuple
        ]

    def __call__(self, symbols: Mapping[str, int]) -> list[int]:
        values = self._numbers.copy()
        for position, name in self._symbols:
            values[position] = symbols[name]
        for position, function, a, b in self._steps:
            values[position] = function(values[a], values[b])
        return [values[position] for position in self._wanted]


@dataclass(frozen=True)
class Signature:
    symbols: list[str]
    arguments: list[tuple[str, list[Formula]]]  # NumPy's name of the dtype, and the shape
    results: list[tuple[str, list[Formula]]]
    read: list[int]  # the arguments whose elements matter
    written: list[int]  # those that are updated in place
    guards: list[tuple[str, Formula]]
    guarded_values: list[tuple[int, list[int]]]  # an argument, and the elements it must have
    arena_bytes: list[Formula]  # the greatest of these
    checks: list[dict[str, Any]]  # the settings of each `prim.check`
    launches: int
    # For a CPU, the greatest of these for each thread.
    scratch_bytes: list[Formula] = field(default_factory=list)
    # For a GPU, what the entry function is for a CPU.
    plan: list[dict[str, Any]] = field(default_factory=list)
    late_symbols: list[str] = field(default_factory=list)  # those that the run itself defines
    cells: int = 0  # blocks of memory that the run itself allocates
    late_results: list[tuple[int, int]] = field(default_factory=list)  # a result, and its cell
    kept_bytes: Formula = 0  # what the prologue makes from the weights alone
    host_calls: list[dict[str, Any]] = field(default_factory=list)
    pauses: bool = False  # whether its loops on a CPU give Python a turn now and then

    @property
    def calls_back(self) -> bool:
        return self.pauses or bool(self.host_calls)

    def bind(self, arguments: Sequence[Any]) -> dict[str, int] | None:
        """The symbols' values, or None if the code does not hold for these arguments."""
        pairs: list[tuple[Formula, int]] = []
        for (dtype, shape, is_fixed), argument in zip(self._types, arguments, strict=True):
            if argument.dtype != dtype:
                return None
            if argument.shape != shape:
                if is_fixed or argument.ndim != len(shape):
                    return None
                pairs += zip(shape, argument.shape, strict=True)
        symbols = {size: actual for size, actual in pairs if isinstance(size, str)}
        guards = zip(self.guards, self._guarded(symbols), strict=True)
        holds = (
            all(evaluate(size, symbols) == actual for size, actual in pairs)
            and all(RELATIONS[name](value) for (name, _), value in guards)
            and self.has_values(arguments)
        )
        return symbols if holds else None

    @cached_property
    def _types(self) -> list[tuple[np.dtype[Any], tuple[Formula, ...], bool]]:
        return [
            (np.dtype(name), tuple(shape), all(isinstance(size, int) for size in shape))
            for name, shape in self.arguments
        ]

    @cached_property
    def _guarded(self) -> Formulas:
        return Formulas([size for _, size in self.guards])

    @cached_property
    def arena_candidates(self) -> Formulas:
        return Formulas(self.arena_bytes)

    @cached_property
    def scratch_candidates(self) -> Formulas:
        return Formulas(self.scratch_bytes)

    def has_values(self, arguments: Sequence[Any]) -> bool:
        return all(np.ravel(arguments[k]).tolist() == values for k, values in self.guarded_values)


class FailedCheck(Exception):
    """The data failed a check of the Paddle call at position `call`."""

    def __init__(self, kind: type[Exception], message: str, call: int) -> None:
        super().__init__(message)
        self.kind, self.call = kind, call


@dataclass(frozen=True)
class Artifact:
    """Its bytes are only ever read by the Oarlock that wrote them, through the cache."""

    signature: Signature
    code: bytes
    pool_code: bytes
    parts: tuple[bytes, ...] = ()  # more object files, with kernels that `code` calls

    def to_bytes(self) -> bytes:
        return marshal.dumps(
            (json.dumps(asdict(self.signature)), self.code, self.pool_code, self.parts)
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Artifact:
        signature, *codes = marshal.loads(data)
        return cls(Signature(**json.loads(signature)), *codes)
