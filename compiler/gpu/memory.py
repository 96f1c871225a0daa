"""A thread's loads and stores."""

from __future__ import annotations

from oarlock.compiler.llvm.function import Function, Operand, Type
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

# The type of a pointer into each kind of memory.
GLOBAL, SHARED, PRIVATE = "ptr addrspace(1)", "ptr addrspace(3)", "ptr"

_WIDEST = 16  # bytes in one access, and the least alignment of any buffer


class Place:
    """One access if the lanes are contiguous and provably aligned, or else one for each lane."""

    def __init__(
        self,
        f: Function,
        type: Type,
        pointer: str,
        buffer: str,
        at: Dim,
        stride: Dim,
        offset: Operand | None,
    ) -> None:
        self.f, self.type = f, type
        self.stored = Type(DType.INT8, type.lanes) if type.dtype is DType.BOOL else type
        element = Type(self.stored.dtype)
        whole = stride == 1 and offset is None and sizes.multiple_of(at, type.lanes)
        self.part = self.stored if whole and pointer != PRIVATE else element
        count = type.lanes // self.part.lanes
        offsets = [] if offset is None else f.unpack(offset)
        alignment = min(self.part.lanes * element.dtype.itemsize, _WIDEST)
        self.addresses = []
        for lane in range(count):
            position = f.formula(at + lane * stride)
            if offsets:
                position = f.let(f"add {offsets[lane % len(offsets)]}, {position}")
            address = f.let(f"getelementptr {element}, {pointer} {buffer}, i64 {position}")
            self.addresses.append(f"{pointer} {address}, align {alignment}")

    def load(self) -> Operand:
        f = self.f
        x = f.pack([f.value(self.part, f"load {self.part}, {place}") for place in self.addresses])
        return x if x.type == self.type else f.value(self.type, f"icmp ne {x}, zeroinitializer")

    def store(self, x: Operand) -> None:
        f = self.f
        if self.stored != self.type:
            x = f.value(self.stored, f"zext {x} to {self.stored}")
        parts = [x] if self.part == self.stored else f.unpack(x)
        for part, place in zip(parts, self.addresses, strict=True):
            f.line(f"store {part}, {place}")
