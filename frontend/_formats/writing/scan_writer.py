"""Writes a scan as Paddle's `while`, which carries the turn and the stacks as well."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import Block

from oarlock._formats.files.pir import Type
from oarlock._formats.writing.emitter import Emitted, Emitter, wide
from oarlock._formats.writing.size_writer import SizeWriter
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.control import ScanOp
from oarlock.dialects.syntax import spec_of

BlockWriter = Callable[[Emitter, SizeWriter, Block, Sequence[Emitted]], list[Emitted]]


def write_scan(
    out: Emitter, size: SizeWriter, op: ScanOp, operands: Sequence[Emitted], write: BlockWriter
) -> list[Emitted]:
    count, length, one = op.carries, size.tensor(op.setting("length")), size.tensor(1)
    specs = list(map(spec_of, op.results))
    # Paddle picks and puts rows of few dtypes.
    sliced = [out.cast(operands[k], wide(operands[k].dtype)) for k in op.sliced]
    stacks = [out.expand(out.number(0, wide(y.dtype)), size.shape(y.shape)) for y in specs[count:]]

    def goes_on(turn: Emitted) -> Emitted:
        return out.emit("less_than", [turn, length], Type(DType.BOOL, (1,)))

    def body(turn: Emitted, *carried: Emitted) -> list[Emitted]:
        inner, arguments = size.nested(), [*carried[:count], *operands[count:]]
        following = out.emit("add", [turn, one], turn.type)
        at = out.emit("subtract", [length, following], turn.type) if op.setting("reverse") else turn
        for k, x in zip(op.sliced, sliced, strict=True):
            row = out.emit("index_select", [x, at], Type(x.dtype, (1, *x.shape[1:])), axis=0)
            spec = spec_of(op.block.args[k])
            arguments[k] = out.cast(out.reshape(row, inner.shape(spec.shape)), spec.dtype)
        results = write(out, inner, op.block, arguments)
        for k, stack in enumerate(carried[count:], count):
            shape = inner.shape((1, *specs[k].shape[1:]))
            row = out.reshape(out.cast(results[k], stack.dtype), shape)
            results[k] = out.emit("scatter", [stack, at, row], stack.type, overwrite=True)
        return [goes_on(following), following, *results]

    first = [size.tensor(0), *operands[:count], *stacks]
    types = [x.type for x in first]
    _, *last = out.control("while", [goes_on(first[0]), *first], types, [out.region(types, body)])
    return [out.cast(y, spec.dtype) for y, spec in zip(last, specs, strict=True)]
