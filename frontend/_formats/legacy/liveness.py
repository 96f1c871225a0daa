"""Finds the ops of a `.pdmodel` that its outputs need, and what each branch and loop passes on.

Paddle prunes only the outermost block, and its loops write back every name that the Python had.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from oarlock._formats.files.pdmodel import Block, Op
from oarlock._formats.legacy.table import LEGACY

CONDITIONS = {"while": "Condition", "conditional_block": "Cond", "conditional_block_infer": "Cond"}


class Step(NamedTuple):
    """For a branch or a loop, `kept` has what its `body` writes for later ops or turns to read,
    and `after` what the later ops read."""

    op: Op
    body: Sequence[Step] = ()
    kept: Sequence[str] = ()
    after: Set[str] = frozenset()


def walk(steps: Sequence[Step]) -> Iterator[Op]:
    for step in steps:
        yield step.op
        yield from walk(step.body)


def _writes(op: Op) -> set[str]:
    """Batch norm names its statistics among its outputs too, but leaves them as they are."""
    if op.name in CONDITIONS:
        return set()
    slots = LEGACY[op.name].results.replace("*", "").split() if op.name in LEGACY else op.outputs
    return {name for slot in slots for name in op.outputs.get(slot, ())}


def needed(ops: Sequence[Op], wanted: Set[str]) -> tuple[list[Step], set[str]]:
    """The steps that leave the `wanted` variables right, and the variables that they start from."""
    steps, live = [], set(wanted)
    for op in reversed(ops):
        if op.block is not None and op.name in CONDITIONS:
            step, before = _control(op, op.block, live)
            if not live.isdisjoint(step.kept):
                steps.append(step)
                live |= before
        elif op.name == "fetch" or any(x in live for xs in op.outputs.values() for x in xs):
            steps.append(Step(op))
            live -= set() if op.name == "write_to_array" else _writes(op)
            live.update(op.reads())
    return steps[::-1], live


def _control(op: Op, block: Block, after: set[str]) -> tuple[Step, set[str]]:
    flag = set(op.inputs.get(CONDITIONS[op.name], ()))
    wanted = after | flag if op.name == "while" else after
    while True:
        body, before = needed(block.ops, wanted)
        written = {name for inner in walk(body) for name in _writes(inner)}
        # The block's own variables start anew on each turn.
        before -= (written & block.types.keys()) - after - flag
        if op.name != "while" or before <= wanted:
            return Step(op, body, sorted(written & wanted), frozenset(after)), before | flag
        wanted = wanted | before
