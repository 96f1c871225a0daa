"""Runs compiled code in each layout of guarded memory, on several threads and on one."""

import numpy as np

from oarlock.runtime.executable import Executable
from oarlock.runtime.gpu.arrays import moved
from oarlock.runtime.gpu.executable import GpuExecutable
from random_programs.guarding import GuardedMemory


class Wrong(AssertionError):
    pass


def run(artifact, arguments, gpu):
    symbols = artifact.signature.bind(arguments)
    if gpu:  # the emulator checks every access
        results = GpuExecutable(artifact, gpu).bind(symbols).run([moved(x, gpu) for x in arguments])
        return list(map(np.asarray, results))
    memory, kept = GuardedMemory(), {}
    with memory.in_use():
        binding = Executable(artifact).bind(symbols)
        several, one = binding.pool, binding.pool.narrowed(1)

        def run_with(pool, kept, **layout):
            binding.pool = pool
            memory.lay_out(**layout)
            return binding.run(list(map(memory.copy, arguments)), kept)

        results = run_with(several, kept, at_end=True, apart=False)
        others = {
            "on one thread": run_with(one, kept, at_end=False, apart=False),
            "with each temporary before a guard": run_with(one, {}, at_end=True, apart=True),
            "with each temporary after a guard": run_with(one, {}, at_end=False, apart=True),
        }
    for way, other in others.items():
        if [x.tobytes() for x in results] != [x.tobytes() for x in other]:
            raise Wrong(f"a run {way} gives other bits")
    return results
