"""What the runtime has to know of a planned program, on any target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Block, SSAValue

from oarlock.compiler.passes.plan_memory import ARENA, bytes_of
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.prim.control import AssertOp
from oarlock.dialects.prim.program import (
    COMPLEX_ARGUMENTS,
    COMPLEX_RESULTS,
    GuardOp,
    GuardValuesOp,
    noted_positions,
)
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op, Setting, Spec, spec_of
from oarlock.runtime.artifact import Formula, Signature


def symbols_of(program: func.FuncOp) -> list[str]:
    shapes = (spec_of(argument).shape for argument in program.args)
    return list(dict.fromkeys(filter(None, (sizes.name_of(s) for x in shapes for s in x))))


def results_of(program: func.FuncOp) -> list[SSAValue]:
    end = program.get_return_op()
    assert end is not None
    return list(end.operands)


def launches_of(program: func.FuncOp) -> list[kernel.LaunchOp]:
    return [op for op in program.walk() if isinstance(op, kernel.LaunchOp)]


def cell_of(value: SSAValue) -> int | None:
    return value.owner.setting("cell") if isinstance(value.owner, Op) else None


def code_of(op: AssertOp, reports: list[Any]) -> int:
    """Adds its report to those of the kernels' checks."""
    report = {key: value for key, value in op.settings.items() if key != "holds"}
    reports.append(report | {"limit": 0, "sizes": list(map(formula, report["sizes"]))})
    return len(reports)


def number_of(op: flow.HostOp, calls: list[dict[str, Any]]) -> int:
    """Adds the op to a signature's `host_calls`. They are counted from 1."""
    call, dtypes = op.settings, (spec_of(x).dtype.storage.name for x in op.operands)
    shapes = (list(map(formula, shape)) for shape in call.pop("shapes"))
    tensors = list(zip(dtypes, shapes, strict=True))
    calls.append(call | {"tensors": tensors})
    return len(calls)


def formula(size: Dim) -> Formula:
    def atom(name: str) -> Any:
        if isinstance(name, sizes.Applied):
            return [name.function, *map(formula, name.args)]
        return name

    if isinstance(size, int):
        return size
    return sizes.name_of(size) or [[f, *map(atom, atoms)] for atoms, f in size.terms.items()]


def _count_launches(block: Block) -> int:
    """Twins are one, and so are the stages of a kernel. A prologue does not count."""
    count = 0
    for op in block.ops:
        if isinstance(op, kernel.LaunchOp | flow.ForOp):
            count += op.setting("when", ("zero",))[0] == "zero"
        elif not isinstance(op, flow.PrologueOp):
            count += sum(_count_launches(region.block) for region in op.regions)
    return count


def _border(program: func.FuncOp, values: Sequence[SSAValue], key: str) -> list[Any]:
    """The dtypes and shapes that the caller sees, to whom pairs are complex numbers."""
    specs = list(map(spec_of, values))
    for k in noted_positions(program, key):
        specs[k] = Spec(specs[k].dtype.complex_type, specs[k].shape[:-1])
    return [(x.dtype.storage.name, list(map(formula, x.shape))) for x in specs]


def signature_of(program: func.FuncOp, reports: list[Any], **of_target: Any) -> Signature:
    """`reports` has the settings of each check, in the order of their codes."""
    ops, launches = list(program.walk()), launches_of(program)
    read = {x for op in ops if isinstance(op, kernel.LaunchOp | flow.HostOp) for x in op.read}
    written = {value for op in launches for value in op.written}
    arena = program.attributes.get(ARENA)
    cells = [number for op in ops for x in op.results if (number := cell_of(x)) is not None]
    returned, late = map(cell_of, results_of(program)), flow.late_symbols_of(program)
    return Signature(
        symbols=symbols_of(program),
        arguments=_border(program, program.args, COMPLEX_ARGUMENTS),
        results=_border(program, results_of(program), COMPLEX_RESULTS),
        read=[argument.index for argument in program.args if argument in read],
        written=[argument.index for argument in program.args if argument in written],
        guards=[
            (relation, formula(size))
            for op in ops
            if isinstance(op, GuardOp)
            for relation, size in op.settings.items()
        ],
        guarded_values=[
            (program.args.index(op.argument), list(op.setting("values")))
            for op in ops
            if isinstance(op, GuardValuesOp)
        ],
        arena_bytes=[formula(arena.data)] if isinstance(arena, Setting) else [],
        checks=[report | {"limit": formula(report["limit"])} for report in reports],
        launches=_count_launches(program.body.block),
        kept_bytes=formula(
            sizes.total(bytes_of(op.results[0]) for op in ops if "kept" in op.attributes)
        ),
        late_symbols=late,
        cells=1 + max(cells, default=0) if late else 0,
        late_results=[(k, number) for k, number in enumerate(returned) if number is not None],
        **of_target,
    )
