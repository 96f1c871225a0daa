"""Loads, stores and transposes: contiguous, shuffled or gathered, and masked or not."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.compiler.llvm.function import Function, Operand, Type, integers, literal
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim
from oarlock.runtime.buffers import ALIGNMENT

SHUFFLED_STRIDE = 4  # up to here a strided vector is a contiguous one, shuffled


def lane_mask(f: Function, count: Dim | None, lanes: int) -> Operand:
    """True in the first `count` lanes. The count is at most `lanes`."""
    return _below(f, range(lanes), lanes if count is None else count)


def _below(f: Function, numbers: Sequence[int], count: Dim, is_hidden: bool = False) -> Operand:
    """LLVM cannot fold a hidden mask to a constant, as its count passes through empty assembly."""
    type = Type(DType.BOOL, len(numbers))
    if isinstance(count, int) and not is_hidden:
        if max(numbers) < count:
            return literal(1, type)
        return Operand(type, "<" + ", ".join(f"i1 {int(k < count)}" for k in numbers) + ">")
    limit = f.value(Type(DType.INT32), f"trunc i64 {f.formula(count)} to i32")
    if is_hidden:
        limit = f.value(limit.type, f'call i32 asm "", "=r,0"({limit}) memory(none)')
    return f.value(type, f"icmp slt {integers(numbers)}, {f.splat(limit, len(numbers)).text}")


def lane_steps(f: Function, stride: Dim, lanes: int) -> Operand:
    """0, `stride`, twice `stride` and so on."""
    steps = f.splat(Operand(Type(DType.INT64), f.formula(stride)), lanes)
    return f.value(steps.type, f"mul {integers(range(lanes), 'i64')}, {steps.text}")


class Place:
    """Where the lanes of one value lie in memory. A bool is kept as a byte."""

    def __init__(
        self,
        f: Function,
        type: Type,
        buffer: str,
        at: Dim,
        stride: Dim = 1,
        count: Dim | None = None,
        offset: Operand | None = None,
        can_shuffle: bool = False,
    ) -> None:
        self.f, self.type = f, type
        self.stored = Type(DType.INT8, type.lanes) if type.dtype is DType.BOOL else type
        element, lanes = Type(self.stored.dtype), type.lanes
        self.positions: list[int] | None = None  # of the lanes, in a longer contiguous vector
        scattered = offset is not None and offset.type.lanes > 1
        if not scattered and stride not in (0, 1) and isinstance(stride, int):
            small = abs(stride) <= SHUFFLED_STRIDE and can_shuffle and type.dtype.itemsize >= 4
            if small or stride == -1:
                back = min(stride * (lanes - 1), 0)
                self.positions, at = [k * stride - back for k in range(lanes)], at + back
                self.span, stride = abs(stride) * lanes, 1
        self.pointer = f.let(f"getelementptr {element}, ptr {buffer}, i64 {f.formula(at)}")
        if offset is not None and not scattered:
            self.pointer = f.let(f"getelementptr {element}, ptr {self.pointer}, {offset}")
        self.gathered = lanes > 1 and (scattered or stride != 1)
        if self.gathered:
            steps = lane_steps(f, stride, lanes)
            if offset is not None and scattered:
                steps = f.value(steps.type, f"add {steps}, {offset.text}")
            self.pointer = f.let(f"getelementptr {element}, ptr {self.pointer}, {steps}")
        self.plain = count is None and not self.gathered and self.positions is None
        # The mask is made in its place, as shuffling one is slow to compile and to run.
        self.lane_at = list(range(lanes))
        if self.positions is not None:
            lane_at = {position: lane for lane, position in enumerate(self.positions)}
            self.lane_at = [lane_at.get(position, lanes) for position in range(self.span)]
        self.count = lanes if count is None else count

    def _spread(self, x: Operand) -> Operand:
        if self.positions is None:
            return x
        return self.f.shuffle(x, Operand(x.type, "zeroinitializer"), self.lane_at)

    def _masked(self, contiguous: str, gathered: str, type: Type) -> tuple[str, str]:
        """The intrinsic's name, and its pointer argument."""
        align = f"align {type.dtype.itemsize} {self.pointer}"
        if self.gathered:
            return (
                f"llvm.masked.{gathered}.{type.suffix}.v{type.lanes}p0",
                f"{type.of('ptr')} {align}",
            )
        return f"llvm.masked.{contiguous}.{type.suffix}.p0", f"ptr {align}"

    def load(self) -> Operand:
        f, type = self.f, self.stored
        if self.plain:
            x = f.value(type, f"load {type}, ptr {self.pointer}, align {type.dtype.itemsize}")
        else:
            mask = _below(f, self.lane_at, self.count)
            type = Type(type.dtype, mask.type.lanes)
            name, pointer = self._masked("load", "gather", type)
            x = f.value(type, f.call(str(type), name, pointer, mask, f"{type} zeroinitializer"))
            x = x if self.positions is None else f.shuffle(x, x, self.positions)
        return (
            x if self.stored == self.type else f.value(self.type, f"icmp ne {x}, zeroinitializer")
        )

    def store(self, x: Operand) -> None:
        f = self.f
        if self.stored != self.type:
            x = f.value(self.stored, f"zext {x} to {self.stored}")
        if self.plain:
            f.line(f"store {x}, ptr {self.pointer}, align {x.type.dtype.itemsize}")
        else:
            # With AVX-512, LLVM 22 joins a truncation to the store after it. If it then finds that
            # one lane alone is stored, it writes that lane at its old width, over its neighbours.
            dtype = x.type.dtype
            may_be_truncated = dtype.itemsize < 8 and dtype is not DType.FLOAT32
            may_be_one = not isinstance(self.count, int) or self.count == 1
            mask = _below(f, self.lane_at, self.count, is_hidden=may_be_truncated and may_be_one)
            x = self._spread(x)
            name, pointer = self._masked("store", "scatter", x.type)
            f.line(f.call("void", name, x, pointer, mask))


def prefetch(f: Function, dtype: DType, buffer: str, at: Dim, lanes: int) -> None:
    """One request for each cache line: to read, into the second level."""
    for lane in range(0, lanes, ALIGNMENT // dtype.itemsize):
        pointer = Place(f, Type(dtype), buffer, at + lane).pointer
        f.line(f.call("void", "llvm.prefetch.p0", f"ptr {pointer}", "i32 0", "i32 2", "i32 1"))


def transpose(
    f: Function,
    dtype: DType,
    source: str,
    target: str,
    *,
    at: Dim,
    stride: Dim,
    to: Dim,
    pitch: Dim,
    rows: Dim,
    columns: Dim,
    side: int,
) -> None:
    """`loop.transpose`. Interleaving the two halves of the rows, log2(side) times, transposes."""
    type, half = Type(dtype, side), side // 2
    count = None if columns == side else columns
    vectors = [
        Place(f, type, source, at + sizes.minimum(row, rows - 1) * stride, count=count).load()
        for row in range(side)
    ]
    zips = [[first + k // 2 + k % 2 * side for k in range(side)] for first in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [f.shuffle(a, b, picks) for a, b in pairs for picks in zips]
    for column, vector in enumerate(vectors):
        Place(f, type, target, to + column * pitch).store(vector)
