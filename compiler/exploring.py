"""What `oarlock run --explore` gathers: each stage's text, tied to the user's lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.printer import Printer

from oarlock.dialects import flow, kernel
from oarlock.dialects.builder import calls_at, lines_at
from oarlock.dialects.syntax import spec_of

# Where a function starts in LLVM IR, in assembly and in PTX. `size0.kernel1` serves `kernel1`.
_FUNCTION = re.compile(r"define .*?[@.](\w+)\(|(?:\w+\.)?(\w+):|.*\.entry (\w+)\(")


class Row(NamedTuple):
    """One line of a stage."""

    text: str
    lines: tuple[str, ...]  # the user's, that its op came from
    kernel: str  # that it is a part of, if any


class Stage(NamedTuple):
    file: str
    rows: list[Row]
    served: dict[str, list[str]]  # the user's lines that launch each kernel


class Launch(NamedTuple):
    kernel: str
    calls: list[str]
    lines: list[str]
    writes: list[str]
    after: list[int]  # the launches whose results it reads
    refusals: list[tuple[int, str]]  # another launch, and why the two are not fused


@dataclass
class Explored:
    """One compile."""

    name: str
    stages: list[Stage] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)

    def add_module(self, file: str, module: ModuleOp) -> None:
        served = {
            name: list(dict.fromkeys(line for x in launches for line in lines_at(x.location)))
            for name, launches in kernel.launches_by_kernel(module).items()
        }
        self.stages.append(Stage(file, _rows(module), served))
        self.launches = list(_launches(module))

    def add_listing(self, file: str, text: str) -> None:
        """Code knows no lines, so a kernel's stands for all that launch it."""
        served, name, rows = self.stages[-1].served, "", []
        for row in text.splitlines():
            start = _FUNCTION.match(row)
            if start and (not start[2] or not file.endswith(".ll")):  # there it is a block
                name = next(filter(None, start.groups()))
            rows.append(Row(row, (), name if name in served else ""))
        self.stages.append(Stage(file, rows, served))


class _Printer(Printer):
    """Notes the offset from which the text is each op's."""

    def __init__(self) -> None:
        self.text = StringIO()
        super().__init__(self.text)
        self.owners: list[tuple[int, tuple[str, ...], str]] = [(0, (), "")]

    def print_op(self, op: Operation) -> None:
        _, lines, outer = self.owners[-1]
        name = op.setting("name") if isinstance(op, kernel.FuncOp) else outer
        self.owners.append((self.text.tell(), tuple(lines_at(op.location)) or lines, name))
        super().print_op(op)
        self.owners.append((self.text.tell(), lines, outer))


def _rows(module: ModuleOp) -> list[Row]:
    (printer := _Printer()).print_op(module)
    starts, end, rows = [start for start, _, _ in printer.owners], 0, []
    for text in printer.text.getvalue().split("\n"):
        end += len(text) + 1
        _, lines, name = printer.owners[bisect_right(starts, end - 2) - 1]
        rows.append(Row(text, lines, name))
    return rows


def _launches(module: ModuleOp) -> Iterator[Launch]:
    ops: list[kernel.LaunchOp | flow.HostOp] = []
    writers: dict[SSAValue, set[int]] = defaultdict(set)
    earlier = []
    for op in module.walk():
        if isinstance(op, flow.MoveOp):  # into a loop's next turn, or out of a branch
            writers[op.variable] |= writers[op.source]
        elif isinstance(op, kernel.LaunchOp | flow.HostOp):
            earlier.append(sorted({k for x in op.read for k in writers[x]}))
            for tensor in op.written:
                writers[tensor].add(len(ops))
            ops.append(op)
    notes = [getattr(getattr(op.location, "metadata", None), "data", (None, ())) for op in ops]
    # A kernel that was split has several launches, of which the first reads and the last writes.
    last = {group: number for number, (group, _) in enumerate(notes)}
    seen = set()
    for op, after, (group, reasons) in zip(ops, earlier, notes, strict=True):
        refusals = [(last[x], reason) for x, reason in reasons if x in last and group not in seen]
        seen.add(group)
        yield Launch(
            op.setting("kernel", "host"),
            list(dict.fromkeys(calls_at(op.location))),
            lines_at(op.location),
            [str(spec_of(x)) for x in op.written],
            after,
            refusals,
        )
