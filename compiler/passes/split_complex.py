"""Replace each complex tensor by two real ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.complex_parts import FORMULAS, PART_BY_PART, Parts
from oarlock.compiler.passes.legalize_broadcast import require_legal
from oarlock.compiler.passes.simplify import simplify
from oarlock.dialects import prim
from oarlock.dialects.builder import building, insert
from oarlock.dialects.errors import InternalError
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.control import Control, Loop, ScanOp
from oarlock.dialects.prim.gradients import YieldOp
from oarlock.dialects.prim.program import COMPLEX_ARGUMENTS, COMPLEX_RESULTS, programs
from oarlock.dialects.prim.views import ReshapeOp
from oarlock.dialects.syntax import Setting, Spec, TensorType, spec_of


class SplitComplex(ModulePass):
    """Write all work on complex numbers in terms of their parts, so that kernels stay real.

    At the program's border a complex tensor becomes a real one with a last axis of 2, which is
    how NumPy lays it out, and the program notes which those are. Runs after autodiff, as a complex
    function's derivative is far simpler than those of its parts' formulas. Needs `simplify`, and
    repeats it, as often only one part is used. A program without complex values is left as it is.
    """

    name = "split-complex"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            values = (x for inner in program.walk() for x in inner.results)
            if any(map(_is_complex, program.args)) or any(map(_is_complex, values)):
                _Splitter().run(program)
                simplify(program.body.block)


def _is_complex(value: SSAValue) -> bool:
    return spec_of(value).dtype.is_complex


def _type(value: SSAValue, *last: int) -> TensorType:
    spec = spec_of(value)
    return TensorType(Spec(spec.dtype.real_type, (*spec.shape, *last)))


def _part_types(values: Iterable[SSAValue]) -> list[TensorType]:
    return [_type(x) for x in values for _ in range(1 + _is_complex(x))]


def _border_types(values: Iterable[SSAValue]) -> list[TensorType]:
    return [_type(x, 2) if _is_complex(x) else _type(x) for x in values]


class _Splitter:
    def __init__(self) -> None:
        self.values: dict[SSAValue, Parts | Value] = {}
        self.pairs: dict[SSAValue, Value] = {}  # the complex values that are at hand interleaved

    def run(self, program: func.FuncOp) -> None:
        old, end = program.body.block, program.get_return_op()
        assert end is not None
        for key, values in ((COMPLEX_ARGUMENTS, old.args), (COMPLEX_RESULTS, end.operands)):
            if positions := tuple(k for k, x in enumerate(values) if _is_complex(x)):
                program.attributes[key] = Setting(positions)
        block = Block(arg_types=_border_types(old.args))
        for before, after in zip(old.args, block.args, strict=True):
            after.name_hint = before.name_hint
        with building(block, program.location):
            self._take_pairs(old.args, block.args)
            self._split_all(old)
        program.detach_region(0)
        program.add_region(Region(block))
        program.update_function_type()

    def _split_all(self, block: Block) -> None:
        for op in block.ops:
            with building(None, op.location):
                if isinstance(op, Control):
                    self._control(op)
                elif isinstance(op, YieldOp):
                    insert(YieldOp.make(self._parts(op.operands)))
                elif isinstance(op, Primitive):
                    self.values[op.result] = self._primitive(op)
                else:
                    self._border(op)

    def _primitive(self, op: Primitive) -> Parts | Value:
        require_legal(op)
        operands = [self.values[x] for x in op.operands]
        if not any(map(_is_complex, (op.result, *op.operands))):
            return type(op).of(*operands, **op.settings)  # type: ignore[arg-type]
        if isinstance(op, ReshapeOp) and op.operands[0] in self.pairs:
            shape = (*spec_of(op.result).shape, 2)
            self.pairs[op.result] = self.pairs[op.operands[0]].reshape(shape)
        if op.name in FORMULAS:
            return FORMULAS[op.name](*operands, **op.settings)
        if op.name not in PART_BY_PART:
            raise InternalError(f"{op.name} has no rule for complex numbers")
        halves = ([x[k] if isinstance(x, Parts) else x for x in operands] for k in (0, 1))
        return Parts(*(type(op).of(*half, **op.settings) for half in halves))

    def _control(self, op: Control) -> None:
        regions = []
        for region in op.regions:
            block = Block(arg_types=_part_types(region.block.args))
            self._take_parts(region.block.args, block.args)
            with building(block):
                self._split_all(region.block)
            regions.append(Region(block))
        settings = op.settings
        if isinstance(op, Loop):
            settings["carries"] = len(self._parts(op.passed[: op.carries]))
        if isinstance(op, ScanOp):
            settings["sliced"] = len(self._parts(op.passed[k] for k in op.sliced))
        new = type(op).make(self._parts(op.operands), _part_types(op.results), regions, **settings)
        self._take_parts(op.results, insert(new).results)

    def _border(self, op: Operation) -> None:
        """What leaves the generated code or comes into it is interleaved."""
        operands = [self._interleaved(x).ssa for x in op.operands]
        new = op.create(
            operands=operands, result_types=_border_types(op.results), attributes=op.attributes
        )
        self._take_pairs(op.results, insert(new).results)

    def _parts(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        found = map(self.values.__getitem__, values)
        return [part.ssa for x in found for part in (x if isinstance(x, Parts) else [x])]

    def _take_parts(self, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        supply = map(Value, new)
        for x in old:
            self.values[x] = Parts(next(supply), next(supply)) if _is_complex(x) else next(supply)

    def _interleaved(self, value: SSAValue) -> Value:
        found = self.values[value]
        if not isinstance(found, Parts):
            return found
        return self.pairs[value] if value in self.pairs else prim.interleaved(*found)

    def _take_pairs(self, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        for x, y in zip(old, map(Value, new), strict=True):
            if _is_complex(x):
                self.pairs[x] = y
            self.values[x] = Parts(*prim.unpaired(y)) if _is_complex(x) else y
