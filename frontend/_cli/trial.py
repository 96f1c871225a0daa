"""`oarlock-opt --run`: runs a module at any stage."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from oarlock._cli.arrays import read_array, type_of, write_arrays
from oarlock._core.operations import TABLE
from oarlock._core.places import as_gpu
from oarlock._lazy import load_all
from oarlock.compiler import pipeline, resuming
from oarlock.compiler.cache import target_of
from oarlock.dialects import kernel
from oarlock.dialects.prim.program import programs
from oarlock.dialects.syntax import spec_of
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.buffers import dense
from oarlock.runtime.executable import Bound, Executable
from oarlock.runtime.gpu.arrays import moved
from oarlock.runtime.gpu.executable import GpuExecutable


def try_module(module: ModuleOp, files: Sequence[str], device: str | None, out: str | None) -> str:
    """Returns what to print: the results and the updated arguments, or with `out` their types."""
    if len(found := programs(module)) != 1:
        raise ValueError(f"--run needs one func.func, and the module has {len(found)}")
    arrays = [dense(read_array(file)) for file in files]
    wanted = ", ".join(str(spec_of(x)) for x in found[0].args)
    misfit = f"the program takes ({wanted}), but got ({', '.join(map(type_of, arrays))})"
    if len(arrays) != len(found[0].args):
        raise ValueError(misfit)

    load_all()
    is_for_a_gpu = resuming.is_for_a_gpu(module)
    gpu = as_gpu(device or ("gpu" if is_for_a_gpu else "cpu"), "run")
    if is_for_a_gpu and not gpu:
        raise ValueError("its kernels are written for a GPU")
    if gpu and not is_for_a_gpu and resuming.has_loops(module):
        raise ValueError("its kernels are written for a CPU")
    launched = {op.setting("kernel") for op in module.walk() if isinstance(op, kernel.LaunchOp)}
    if missing := launched - {func.setting("name") for func in kernel.kernels(module)}:
        raise ValueError(f"there is no kernel {min(missing)!r}")
    target = target_of(gpu)
    passes = resuming.remaining(module, pipeline.passes_for(target, TABLE))
    artifact = pipeline.compile_module(module, TABLE, target, passes=passes)
    if (symbols := artifact.signature.bind(arrays)) is None:
        raise ValueError(f"{misfit}, or these fail a guard of its")
    bound: Bound = (GpuExecutable(artifact, gpu) if gpu else Executable(artifact)).bind(symbols)
    arguments = [moved(x, gpu) for x in arrays]
    try:
        results = bound.run(arguments)
    except FailedCheck as failure:
        raise failure.kind(str(failure)) from None

    named = {f"result{k}": np.asarray(x) for k, x in enumerate(results)}
    named |= {f"argument{k}": np.asarray(arguments[k]) for k in artifact.signature.written}
    if out:
        write_arrays(Path(out), named)
    shown = ((name, type_of(x), "" if out else f"{x}\n") for name, x in named.items())
    return "".join(f"{name}: {type}\n{values}" for name, type, values in shown)
