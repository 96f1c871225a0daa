"""Removes what no result depends on, down to single carries and results of control flow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from oarlock.dialects import sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.prim.control import (
    Control,
    Defining,
    IfOp,
    Loop,
    ScanOp,
    defined_by,
    yielded,
)
from oarlock.dialects.syntax import PlainOp, spec_of


def remove_dead(block: Block) -> None:
    """An op also lives if one that lives uses a late symbol of its."""
    symbols: set[str] = set()
    has_symbols = any(isinstance(op, Defining) for op in block.ops)
    for op in reversed(list(block.ops)):
        is_used = any(result.uses for result in op.results)
        if _may_go(op) and not is_used and symbols.isdisjoint(defined_by(op)):
            erase(op)
        elif has_symbols:
            symbols.update(_mentioned(_trimmed(op, symbols) if isinstance(op, Control) else op))


def _may_go(op: Operation) -> bool:
    return bool(op.results) or isinstance(op, Defining)


def _symbols(item: Any) -> Iterator[str]:
    if isinstance(item, tuple):
        for part in item:
            yield from _symbols(part)
    elif isinstance(item, sizes.Size):
        yield from item.symbols


def _mentioned(op: Operation) -> Iterator[str]:
    for inner in op.walk():
        yield from _symbols(tuple(spec_of(x).shape for x in (*inner.operands, *inner.results)))
        yield from _symbols(tuple(inner.settings.values()) if isinstance(inner, PlainOp) else ())


@dataclass
class _Needs:
    values: set[SSAValue]
    symbols: set[str] = field(default_factory=set)

    def has(self, value: SSAValue, defines: Iterable[str]) -> bool:
        """Whether the value is needed, if only for a size that it defines."""
        own = set(_symbols(spec_of(value).shape)).intersection(defines)
        return value in self.values or not self.symbols.isdisjoint(own)


def _needs(block: Block, ends: Iterable[SSAValue]) -> _Needs:
    needs = _Needs(set(ends))
    for value in needs.values:
        needs.symbols.update(_symbols(spec_of(value).shape))
    for op in list(reversed(block.ops))[1:]:
        unused = needs.values.isdisjoint(op.results) and needs.symbols.isdisjoint(defined_by(op))
        if not (unused and _may_go(op)):
            needs.values.update(op.operands)
            needs.symbols.update(_mentioned(op))
    return needs


def _trimmed(op: Control, symbols: set[str]) -> Control:
    """The op without the results, carries and arguments that are of no use."""
    after = _Needs({result for result in op.results if result.uses}, symbols)
    kept = {result.index for result in op.results if after.has(result, op.defines)}
    flags, carries = (0, 0) if isinstance(op, IfOp) else (op.FLAGS, op.setting("carries"))
    while isinstance(op, Loop):
        ends = yielded(op.block)
        inside = _needs(op.block, [*ends[:flags], *(ends[flags + k] for k in kept)])
        more = {k for k in range(carries) if inside.has(op.block.args[k], op.defines)}
        if more <= kept:
            break
        kept |= more
    blocks = [region.block for region in op.regions]
    for block in blocks:
        assert block.last_op is not None
        ends = yielded(block)
        block.last_op.operands = [*ends[:flags], *(ends[flags + k] for k in sorted(kept))]
        remove_dead(block)
    taken = [
        k
        for k in range(len(op.passed))
        if (k in kept if k < carries else any(block.args[k].uses for block in blocks))
    ]
    if (len(kept), len(taken)) == (len(op.results), len(op.passed)):
        return op
    return _narrowed(op, taken, sorted(kept))


def _narrowed(op: Control, taken: Sequence[int], kept: Sequence[int]) -> Control:
    for block in (region.block for region in op.regions):
        for argument in [x for x in reversed(block.args) if x.index not in taken]:
            block.erase_arg(argument)
    results, settings = [op.results[k] for k in kept], op.settings
    shapes = tuple(spec_of(x).shape for x in (*results, *op.regions[0].block.args))
    if defines := tuple(x for x in settings.pop("defines", ()) if str(x) in set(_symbols(shapes))):
        settings["defines"] = defines
    if isinstance(op, Loop):
        settings["carries"] = sum(k < op.carries for k in taken)
    if isinstance(op, ScanOp):
        settings["sliced"] = sum(k in op.sliced for k in taken)
    operands = [*op.operands[: op.FLAGS], *(op.passed[k] for k in taken)]
    regions = [op.detach_region(region) for region in op.regions]
    with building(op):
        new = insert(type(op).make(operands, [x.type for x in results], regions, **settings))
    for old, result in zip(results, new.results, strict=True):
        old.replace_all_uses_with(result)
    erase(op)
    return new
