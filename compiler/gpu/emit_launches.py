"""A lowered module as LLVM text, with the plan by which the runtime launches its kernels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler.gpu.emit_kernel import KernelEmitter
from oarlock.compiler.llvm.body import UNLIKELY
from oarlock.compiler.signature import (
    cell_of,
    code_of,
    formula,
    number_of,
    results_of,
    signature_of,
    symbols_of,
)
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.gpu import THREADS
from oarlock.dialects.prim.control import AssertOp
from oarlock.dialects.prim.program import programs
from oarlock.dialects.syntax import spec_of
from oarlock.runtime.artifact import Signature

# There is no `maxntid`: given that, `ptxas` spills registers to fit more blocks. A block of 256
# threads can be launched however many registers they use.
_ATTRIBUTES = "attributes #0 = { convergent nounwind }"
_MOST_PARAMETERS = 4096 // 8  # CUDA's limit, in words


def emit_launches(module: ModuleOp) -> tuple[str, Signature]:
    (program,) = programs(module)
    symbols = symbols_of(program) + flow.late_symbols_of(program)
    launches = kernel.launches_by_kernel(module)
    can_fail = any(isinstance(op, kernel.CheckOp) for op in module.walk())
    reports: list[Any] = []
    host_calls: list[dict[str, Any]] = []
    funcs = {func.setting("name"): func for func in kernel.kernels(module)}
    kernels = {
        name: KernelEmitter(
            funcs[name],
            [*symbols, *ops[0].given],
            reports,
            in_place=any(op.is_in_place for op in ops),
            waits=can_fail and any(x in program.args for op in ops for x in op.written),
        )
        for name, ops in launches.items()
    }
    positions = {value: k for k, value in enumerate([*program.args, *results_of(program)])}

    def buffer(value: SSAValue) -> dict[str, Any]:
        size = {"bytes": formula(spec_of(value).numel * spec_of(value).dtype.itemsize)}
        if (number := cell_of(value)) is not None:
            return size | {"cell": number}
        if value in positions:
            return size | {"array": positions[value]}
        assert isinstance(value.owner, kernel.AllocOp)
        return size | {"offset": formula(value.owner.setting("offset"))}

    def launch(op: kernel.LaunchOp) -> dict[str, Any]:
        name, (relation, size) = op.setting("kernel"), op.setting("when", ("zero", 0))
        emitted = kernels[name]
        if len(op.operands) + len(emitted.sizes) >= _MOST_PARAMETERS:
            raise NotImplementedError(f"a GPU kernel cannot use {len(op.operands)} tensors at once")
        return {
            "kernel": name,
            "when": [relation, formula(size)],
            "blocks": formula(sizes.rebuild(funcs[name].setting("blocks"), op.given)),
            "threads": THREADS,
            "read": list(map(buffer, op.read)),
            "written": list(map(buffer, op.written)),
            "status": emitted.has_status,
            "sizes": [formula(op.given.get(x, sizes.symbol(x))) for x in emitted.sizes],
        }

    def plan(block: Block) -> list[dict[str, Any]]:
        parts = (turns(op) if isinstance(op, flow.ForOp) else [step(op)] for op in block.ops)
        return [x for part in parts for x in part if x]

    def turns(op: flow.ForOp) -> list[Any]:
        """The host counts them in a late symbol."""
        turn = sizes.symbol(op.var)
        body = [*plan(op.body.block), {"define": [[op.var, formula(turn + 1)]]}]
        return [{"define": [[op.var, 0]]}, {"while": formula(op.stop - turn), "body": body}]

    def step(op: Operation) -> dict[str, Any] | None:
        match op:
            case kernel.LaunchOp():
                return launch(op)
            case flow.IfOp():
                then, otherwise = (plan(region.block) for region in op.regions)
                return {"if": formula(op.condition), "then": then, "else": otherwise}
            case flow.WhileOp():
                return {"while": formula(op.condition), "body": plan(op.body.block)}
            case flow.DefineOp():
                return {"define": [[name, formula(size)] for name, size in op.values.items()]}
            case flow.ReadOp():
                return {"read": buffer(op.tensor), "symbols": op.names}
            case flow.HostOp():
                return {"host": number_of(op, host_calls), "on": list(map(buffer, op.operands))}
            case flow.MoveOp():
                return {"move": list(map(cell_of, op.operands))}
            case flow.MarkOp():
                return {"mark": list(map(formula, op.words))}
            case AssertOp():
                relation, size = op.setting("holds")
                return {"assert": [relation, formula(size)], "check": code_of(op, reports)}
            case kernel.AllocOp() if (number := cell_of(op.result)) is not None:
                factors = (spec_of(op.result).dtype.itemsize, *spec_of(op.result).shape)
                return {"reserve": number, "factors": list(map(formula, factors))}
        return None

    text = "\n\n".join([*(emitted.text for emitted in kernels.values()), _ATTRIBUTES, UNLIKELY])
    signature = signature_of(program, reports, plan=plan(program.body.block), host_calls=host_calls)
    counters = dict.fromkeys(op.var for op in program.walk() if isinstance(op, flow.ForOp))
    return text + "\n", replace(signature, late_symbols=[*signature.late_symbols, *counters])
