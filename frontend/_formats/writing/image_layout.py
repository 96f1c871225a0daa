"""Fits a call to an op for images. Paddle has few for sequences, so those get one row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import known
from oarlock._formats.writing.emitter import Emitted, Emitter, wide
from oarlock._ops.sliding import FORMATS, explicit_padding, per_axis


class ImageLayout:
    """A call's spatial axes, with as many of size 1 before them as the op needs to have `rank`."""

    def __init__(self, out: Emitter, x: Emitted, data_format: str | None, rank: int = 2) -> None:
        self.out, self.own = out, len(x.shape) - 2
        self.last = (data_format or "NC")[1] not in "Cc"
        self.rank = max(rank, self.own)
        self.added, self.format = self.rank - self.own, FORMATS[self.rank][self.last]
        self.first = 1 if self.last else 2

    def type(self, y: Type, first: int | None = None) -> Type:
        k = first or self.first
        return Type(wide(y.dtype), (*y.shape[:k], *[1] * self.added, *y.shape[k:]))

    def operand(self, x: Emitted, first: int | None = None) -> Emitted:
        x, k = self.out.cast(x, wide(x.dtype)), first or self.first
        axes = self.out.integers([*range(k, k + self.added)])
        return self.out.emit("unsqueeze", [x, axes], self.type(x.type, k)) if self.added else x

    def results(
        self, op: str, operands: Any, ys: Sequence[Type], **attributes: Any
    ) -> list[Emitted]:
        axes = self.out.integers([*range(self.first, self.first + self.added)])
        emitted = self.out.emit_several(op, operands, list(map(self.type, ys)), **attributes)
        found = []
        for result, y in zip(emitted, ys, strict=True):
            if self.added:
                result = self.out.emit("squeeze", [result, axes], Type(result.dtype, y.shape))
            found.append(self.out.cast(result, y.dtype))
        return found

    def each(self, value: Any, filler: int = 1) -> tuple[int, ...]:
        given = known(value) if isinstance(value, list | tuple | Emitted) else value
        return (filler,) * self.added + per_axis(given, self.own, "", 0)

    def padding(self, padding: Any, kind: str = "i32") -> dict[str, Any]:
        named = padding.upper() if isinstance(padding, str) else None
        sides = explicit_padding(0 if named else padding, self.own, self.last)
        before, after = (self.each(side, 0) for side in sides)
        both = tuple(size for pair in zip(before, after, strict=True) for size in pair)
        amounts = Attribute(kind, before if before == after else both)
        return {"paddings": amounts, "padding_algorithm": named or "EXPLICIT"}

    def biased(self, y: Emitted, bias: Emitted | None) -> Emitted:
        if bias is None:
            return y
        shape = [-1] if self.last else [1, -1, *[1] * self.own]
        operands = [self.out.cast(x, wide(y.dtype)) for x in (y, self.out.reshape(bias, shape))]
        return self.out.cast(self.out.emit("add", operands, operands[0].type), y.dtype)
