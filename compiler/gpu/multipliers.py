"""The two ways in which a block multiplies panels in shared memory into sums in registers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import product
from typing import ClassVar

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.gpu.panels import Panel, load_vector
from oarlock.compiler.gpu.schedule import Space
from oarlock.dialects import gpu, scalar
from oarlock.dialects.builder import insert
from oarlock.dialects.gpu import THREAD, THREADS, WARP
from oarlock.dialects.scalar import Scalar, type_of
from oarlock.dialects.sizes import Dim


class Multiplier(ABC):
    """A thread has a vector of `LANES` sums at each of `places`, a row and a column of the tile.

    The rows count from `top`. They lie in one aligned run of at most 32 rows.
    """

    DEPTH: ClassVar[int]  # terms in a panel
    LANES: ClassVar[int]

    top: Dim
    places: list[tuple[Dim, Dim]]

    @abstractmethod
    def __init__(self, height: int, width: int) -> None: ...

    @abstractmethod
    def multiply(self, left: Panel, right: Panel, sums: list[SSAValue]) -> None:
        """Adds to the cells in `sums`."""


class Patches(Multiplier):
    """Each thread multiplies out a few rows by four columns."""

    DEPTH, LANES = 16, 4

    def __init__(self, height: int, width: int) -> None:
        across = width // self.LANES
        rows = height * across // THREADS
        patch = Space({"m": THREADS // across, "n": across}).visit("patch", THREAD, 1).index
        self.top, self.left = patch["m"] * rows, patch["n"] * self.LANES
        self.places = [(row, self.left) for row in range(rows)]

    def multiply(self, left: Panel, right: Panel, sums: list[SSAValue]) -> None:
        with nests.loop("term", 0, self.DEPTH) as term:
            b = Scalar(load_vector(right.buffer, right.at(self.left, term), self.LANES))
            for row, total in enumerate(sums):
                a = nests.load(left.buffer, left.at(self.top + row, term))
                nests.store((Scalar(scalar.splat(a, self.LANES)) * b).ssa, total, 0, combine="sum")


class TensorCores(Multiplier):
    """Each warp covers its part of the tile with `gpu.mma`, which says what a thread holds."""

    DEPTH, LANES = 32, 2

    def __init__(self, height: int, width: int) -> None:
        down = min(height // 16, 4)
        across = THREADS // WARP // down
        own = Space({"m": down, "n": across, "member": WARP}).visit("warp", THREAD, 1).index
        self.member = own["member"]
        self.top, self.left = own["m"] * (height // down), own["n"] * (width // across)
        self.rows, self.columns = range(0, height // down, 16), range(0, width // across, 8)
        self.places = [
            (row + half + self.member // 4, self.left + column + self.member % 4 * 2)
            for row, column, half in product(self.rows, self.columns, (0, 8))
        ]

    def multiply(self, left: Panel, right: Panel, sums: list[SSAValue]) -> None:
        for term in range(0, self.DEPTH, 16):
            lefts = [self._fragment(left, self.top + row, term, 2) for row in self.rows]
            rights = [self._fragment(right, self.left + x, term, 1) for x in self.columns]
            for k, factors in enumerate(product(lefts, rights)):
                cells = sums[2 * k : 2 * k + 2]
                old = [load_vector(cell, 0, self.LANES) for cell in cells]
                new = insert(gpu.MmaOp.make([*factors, *old], [x.type for x in old])).results
                for value, cell in zip(new, cells, strict=True):
                    nests.store(value, cell, 0)

    def _fragment(self, panel: Panel, position: Dim, term: Dim, eights: int) -> SSAValue:
        """Of so many times 8 positions, by 16 terms. Its matrices go along the positions first."""
        matrix, line = self.member // 8, self.member % 8
        position, term = position + matrix % eights * 8, term + matrix // eights % 2 * 8
        at = panel.at(position, term) + line * panel.pitch
        type = type_of(panel.factor.dtype, 4 * eights)
        load = gpu.LoadMatricesOp.make([panel.buffer], [type], at=at, transposed=not panel.by_terms)
        return insert(load).result
