"""The schedule for a matrix product or a convolution, and its epilogue.

Each block owns a tile of the result. For each slice of the sum it copies both factors into shared
memory, and multiplies them into registers while the next slice is on its way. The sums then pass
through shared memory, a band of rows at a time, so that the epilogue walks along the rows.
"""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.compiler.gpu import vectors
from oarlock.compiler.gpu.multipliers import Multiplier, Patches, TensorCores
from oarlock.compiler.gpu.panels import Factor, Panel, load_vector
from oarlock.compiler.gpu.schedule import LANE, Schedule, Space, Values, barrier, over_lanes, shared
from oarlock.compiler.joined import side_of
from oarlock.compiler.nests import inside, only_where
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.gpu import THREAD, THREADS
from oarlock.dialects.scalar import dtype_of
from oarlock.dialects.sizes import Dim

_TILES = [(128, 128), (128, 64), (64, 64), (128, 32), (32, 128), (128, 16), (16, 128)]
_TILE_BYTES = 1 << 15  # in the factors' type; the sums of a larger tile would not fit in registers
_BAND_BYTES = 1 << 14  # with the panels, it has to fit in the 48 KiB that a block may declare
_FETCH_COST = 32  # of one element, in multiply-adds
_PROCESSORS = 128  # about as many as a large GPU has; fewer tiles take no less time
_STRETCH = 32  # slices whose sum is rounded apart from the rest


def _factors(body: Body) -> tuple[Factor, Factor]:
    """Two of one half type are taken as they are before they widen, for the tensor cores."""
    contraction = body.contraction()
    assert contraction is not None
    ops: list[Operation] = list(contraction[:2])
    width = max(map(max, _TILES))
    rows, columns = side_of(body, ops[0], ops[1], width), side_of(body, ops[1], ops[0], width)
    if all(isinstance(op, kernel.ConvertOp) and op.setting("by") == "fpext" for op in ops):
        a, b = (dtype_of(op.operands[0].type) for op in ops)
        if a is b and dtype_of(ops[0].results[0].type) is DType.FLOAT32:
            ops = [producers(op)[0] for op in ops]
    return Factor(body, ops[0], rows.axes), Factor(body, ops[1], columns.axes)


class MatmulSchedule(Schedule):
    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        (self.reduce,), self.factors = body.reductions, _factors(body)
        self.dtype, self.has_halves = (
            dtype_of(self.reduce.result.type),
            self.factors[0].dtype.is_half,
        )
        self.height, self.width = tile = self._choose_tile()
        self.corners = self._corners(tile)
        self.tiles = self.corners.count

    @classmethod
    def wanted_vectors(cls, body: Body) -> tuple[list[str], int]:
        """Only the tensor cores outrun single loads by enough to be worth a second compile."""
        left, right = _factors(body)
        axes = dict.fromkeys([left.axis, right.axis, list(right.side)[-1]])
        return list(axes) if left.dtype.is_half else [], vectors.ACCESS_BYTES // left.dtype.itemsize

    def _corners(self, tile: tuple[int, int]) -> Space:
        left, right = (factor.side for factor in self.factors)
        batch = {x: n for x, n in self.body.parallel.items() if x not in left | right}
        down, across = map(sizes.ceildiv, (Space(left).count, Space(right).count), tile)
        return Space(batch | {"down": down, "across": across})

    def _choose_tile(self) -> tuple[int, int]:
        def time(tile: tuple[int, int]) -> int:
            tiles = self._corners(tile).count
            turns = max(tiles, _PROCESSORS) if isinstance(tiles, int) else self.body.typical(tiles)
            return turns * (tile[0] * tile[1] + _FETCH_COST * sum(tile))

        # A half that is fetched alone takes as many registers as a float32 does.
        size = max(max(x.dtype.itemsize, 4 // x.lanes) for x in self.factors)
        return min((x for x in _TILES if x[0] * x[1] * size <= _TILE_BYTES), key=time)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        corner = self.corners.visit("corner", tile, 1).index
        multiplier = (TensorCores if self.has_halves else Patches)(self.height, self.width)
        sides = zip(self.factors, ("down", "across"), (self.height, self.width), strict=True)
        left, right = (
            Panel(factor, name, corner[name], width, multiplier.DEPTH, self.has_halves)
            for factor, name, width in sides
        )
        # The last chunk of a sum that is split is shorter.
        row = {axis: sizes.rebuild(extent, corner) for axis, extent in self.body.row.items()}
        slices = nests.let("slices", sizes.ceildiv(Space(row).count, multiplier.DEPTH))
        turns = slices + sizes.minimum(slices, 1)

        def sum_of(first: Dim, last: Dim) -> list[SSAValue]:
            """Each turn fetches a slice, and multiplies the one before it."""
            zero = scalar.constant(0, self.dtype, multiplier.LANES).ssa
            sums = [nests.cell(zero) for _ in multiplier.places]
            with nests.loop("turn", first, last) as turn:
                parts = [panel.fetch(turn, row, corner, values) for panel in (left, right)]
                with nests.loop("unless_first", 0, sizes.minimum(turn, 1)):
                    multiplier.multiply(left, right, sums)
                barrier()
                left.put(parts[0])
                right.put(parts[1])
                barrier()
            return [load_vector(total, 0, multiplier.LANES) for total in sums]

        def stretch(number: Dim) -> list[SSAValue]:
            return sum_of(number * _STRETCH, sizes.minimum((number + 1) * _STRETCH, turns))

        if self.has_halves or sizes.nonnegative(_STRETCH - slices):
            totals = sum_of(0, turns)
        else:
            stretches, combine = sizes.ceildiv(turns, _STRETCH), ("sum",) * len(multiplier.places)
            totals = nests.fold("stretch", stretches, combine, stretch, blocked=True)
        self._finish(corner, multiplier, totals, values)

    def _finish(
        self, corner: dict[str, Dim], multiplier: Multiplier, totals: list[SSAValue], values: Values
    ) -> None:
        rows, columns = (factor.side for factor in self.factors)
        lanes = min(
            vectors.lanes(self.body, list(columns)[-1]), self.height * self.width // THREADS
        )
        across, pitch = self.width // lanes, self.width + 8
        height = min(self.height, _BAND_BYTES // (self.width * self.dtype.itemsize))
        band = shared(height * pitch, self.reduce.result.type)
        own = Space({"m": THREADS // across, "n": across}).visit("own", THREAD, 1).index
        column = Space(columns, lanes).visit("column", corner["across"] * across + own["n"], across)

        def epilogue(line: Dim, index: dict[str, Dim]) -> list[SSAValue]:
            total = nests.load(band, line * pitch + own["n"] * lanes + (LANE if lanes > 1 else 0))
            self.body.compute(self.body.effects, values | {self.reduce.result: total}, index)
            return []

        with nests.loop("band", 0, self.height // height) as number:
            top = multiplier.top - number * height
            with only_where(None if height == self.height else inside(top + 1, height - top)):
                for total, (down, left) in zip(totals, multiplier.places, strict=True):
                    nests.store(total, band, (top + down) * pitch + left)
            barrier()
            with nests.loop("line", own["m"], height, THREADS // across) as line:
                position = corner["down"] * self.height + number * height + line
                row = Space(rows).visit("row", position, self.height)
                with only_where(inside(row.room, column.room)):
                    over_lanes(lanes, lambda: epilogue(line, corner | row.index | column.index))
            barrier()
