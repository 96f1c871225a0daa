"""Reads the PTX that LLVM writes, into the table of instructions that `blocks.ll` steps through.

Every operand becomes a slot among a thread's registers: constants and parameters too.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum, IntFlag

import numpy as np

from oarlock.runtime.gpu.driver import GpuError
from oarlock.runtime.gpu.emulator.instructions import SPECIAL, handler

_ENTRY = re.compile(r"\.entry (\w+)\((.*?)\).*?^\{$(.*?)^\}$", re.DOTALL | re.MULTILINE)
_SHARED = re.compile(r"\.shared \.align \d+ \.b8 (\w+)\[(\d+)\]")
_LABEL = re.compile(r"[\s{}]*(?:([$\w]+):\s)?")
_INSTRUCTION = re.compile(r"(?:@(!?)(\S+)\s+)?([\w.]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"[^\s,{}\[\]]+")
_MOST_SHARED = 48 << 10
_MOST_OPERANDS = 14
_MMA = re.compile(r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(b?f16)\.\1\.f32")
_LOAD_MATRICES = re.compile(r"ldmatrix\.sync\.aligned\.m8n8\.x([24])(\.trans)?\.shared\.b16")


class Kind(IntEnum):
    COMPUTE, ACCESS, BRANCH, EXCHANGE, BARRIER, EXIT = range(6)


class Right(IntFlag):
    """What an access needs of the memory that it touches."""

    READ, WRITE, SHARED, CONSTANT = 1, 2, 4, 8  # `ld.global.nc` needs what does not change


class Module:
    def __init__(self, text: str) -> None:
        text = re.sub(r"//.*", "", text)
        self.entries = {match[1]: match for match in _ENTRY.finditer(text)}
        self.shared = {name: int(size) for name, size in _SHARED.findall(text)}
        self.is_loaded = True
        self._kernels: dict[str, Kernel] = {}

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = Kernel(*self.entries[name].groups(), shared=self.shared)
        return self._kernels[name]


def constant(operand: str) -> int | None:
    """The bits of a literal."""
    if operand[:2] in ("0f", "0d"):
        return int(operand[2:], 16)
    return int(operand.rstrip("U"), 0) % 2**64 if operand.lstrip("-")[0].isdigit() else None


class Kernel:
    """A row of `code` is `%Instruction` in `blocks.ll`, and `lines` has its text."""

    def __init__(self, *parts: str, shared: dict[str, int]) -> None:
        self.name, parameters, body = parts
        self.parameters = [text.split()[-1] for text in parameters.split(",") if text.strip()]
        self.slots = {name: slot for slot, name in enumerate([*SPECIAL, *self.parameters])}
        self.lines: list[str] = []
        self._rows: list[list[int]] = []
        self._labels: dict[str, int] = {}
        self._branches: list[tuple[int, str]] = []
        for statement in body.split(";"):
            self._statement(statement)
        self._line, self._guard = "the end", "1"
        self._add(Kind.EXIT)
        for position, label in self._branches:
            self._rows[position][-_MOST_OPERANDS] = self._labels[label]
        self.code = np.array(self._rows, np.int64)
        self.constants = {
            slot: bits for name, slot in self.slots.items() if (bits := constant(name)) is not None
        }
        self.shared = {name: size for name, size in shared.items() if name in self.slots}
        if sum(self.shared.values()) > _MOST_SHARED:
            raise GpuError(f"{self.name} declares more shared memory than a block can have")

    def _slot(self, operand: str) -> int:
        return self.slots.setdefault(operand, len(self.slots))

    def _add(
        self,
        kind: Kind,
        opcode: str = "",
        operands: Sequence[str] = (),
        access: Sequence[int] = (0,) * 4,
    ) -> None:
        slots = [*map(self._slot, operands), *[0] * (_MOST_OPERANDS - len(operands))]
        code = handler(opcode) if opcode else 0
        self._rows.append([kind, code, self._slot(self._guard), *access, *slots])
        self.lines.append(self._line)

    def _statement(self, text: str) -> None:
        while (start := _LABEL.match(text)) and start.end():
            if start[1]:
                self._labels[start[1]] = len(self._rows)
            text = text[start.end() :]
        if not text or text.startswith((".reg", ".shared", ".pragma")):
            return
        match = _INSTRUCTION.fullmatch(text)
        assert match is not None
        negated, guard, opcode, rest = match.groups()
        self._line, self._guard = " ".join(text.split()), "1"
        if negated:
            self._add(Kind.COMPUTE, "not.pred", ["%unless", guard])
        self._guard = "%unless" if negated else guard or "1"
        self._instruction(opcode, rest)

    def _instruction(self, opcode: str, text: str) -> None:
        operands, name = _OPERAND.findall(text), opcode.partition(".")[0]
        if name == "bra":
            self._branches.append((len(self._rows), operands[0]))
            self._add(Kind.BRANCH)
        elif name == "ret":
            self._add(Kind.EXIT)
        elif (opcode, operands) == ("bar.sync", ["0"]):
            self._add(Kind.BARRIER)
        elif opcode == "shfl.sync.bfly.b32" and operands[3:] == ["31", "-1"]:
            self._exchange("shfl.b32", operands[:1], operands[1:3])
        elif match := _MMA.fullmatch(opcode):
            self._exchange(f"mma.{match[1]}.f32", operands[:4], operands[4:])
        elif match := _LOAD_MATRICES.fullmatch(opcode):
            *results, address = operands
            row = [f"%row{k}" for k in range(4)]  # each thread loads the one that it names
            self._access("ld.shared.v4.b32", row, address)
            self._exchange(f"ldmatrix.v{match[1]}{match[2] or ''}.b16", results, row)
        elif opcode.startswith("ld.param.") and operands[1] in self.parameters:
            self._add(Kind.COMPUTE, f"mov.{opcode.split('.')[-1]}", operands)
        elif name in ("ld", "st", "atom"):
            before, address, after = re.split(r"[][]", text)
            self._access(opcode, _OPERAND.findall(before + after), address)
        elif name == "mov" and "{" in text:
            name = "unpack" if text.startswith("{") else "pack"
            self._add(Kind.COMPUTE, f"{name}.v{len(operands) - 1}{opcode[3:]}", operands)
        else:
            self._add(Kind.COMPUTE, opcode, operands)

    def _exchange(self, opcode: str, results: list[str], sources: list[str]) -> None:
        """The results wait in slots of their own, until the whole warp has read its sources."""
        waiting = [f"%exchanged{k}" for k in range(len(results))]
        self._add(Kind.EXCHANGE, opcode, [*waiting, *sources])
        for pair in zip(results, waiting, strict=True):
            self._add(Kind.COMPUTE, "mov.b32", pair)

    def _access(self, opcode: str, operands: list[str], address: str) -> None:
        name, space, *modifiers, type = opcode.split(".")
        if space not in ("global", "shared"):
            raise GpuError(f"the emulator does not know the instruction {opcode}")
        needs = Right.SHARED if space == "shared" else Right.READ if name == "ld" else Right.WRITE
        needs |= Right.CONSTANT if "nc" in modifiers else 0
        size = int(type[1:]) // 8 * (1 if name == "atom" else len(operands))
        base, _, offset = address.partition("+")
        self._add(Kind.ACCESS, opcode, operands, [needs, size, self._slot(base), int(offset or 0)])
