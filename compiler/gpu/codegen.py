"""From LLVM text to PTX."""

from __future__ import annotations

import re

from oarlock.compiler.gpu.target import SM_80, GpuTarget
from oarlock.dialects.errors import InternalError
from oarlock.runtime.machines import Machine, assembly

# NVPTX has no instruction for most of LLVM's other intrinsics, and ends the process over them.
_INTRINSICS = {
    *("fabs", "copysign", "fmuladd", "sqrt", "smax", "smin", "umax", "umin"),
    *("nvvm.read.ptx.sreg.tid.x", "nvvm.read.ptx.sreg.ctaid.x"),
    *("nvvm.barrier.cta.sync.aligned.all", "nvvm.shfl.sync.bfly"),
    *("nvvm.mma.m16n8k16.row.col.f32", "nvvm.mma.m16n8k16.row.col.bf16"),
    *(f"nvvm.ldmatrix.sync.aligned.m8n8.x{n}{t}.b16.p3" for n in (2, 4) for t in ("", ".trans")),
}
_CALLED = re.compile(r"@llvm\.([\w.]+?)(?:\.(?:v\d+)?[fi]\d+)?\(")


def ptx(text: str, target: GpuTarget) -> str:
    if unknown := set(_CALLED.findall(text)) - _INTRINSICS:
        raise InternalError(f"{target.name} has no form of the intrinsics {sorted(unknown)}")
    # No kernel needs more than sm_80 has, so later GPUs get the instructions that are emulated.
    code = assembly(text, Machine("nvptx64-nvidia-cuda", SM_80.name, "+ptx78"))
    return code.replace(f".target {SM_80.name}", f".target {target.name}", 1)
