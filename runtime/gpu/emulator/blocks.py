"""Runs a kernel's blocks one after another, with `blocks.ll`."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from importlib import resources

import numpy as np

from oarlock.runtime.buffers import address
from oarlock.runtime.gpu.driver import GpuError, Launch
from oarlock.runtime.gpu.emulator.ptx import Kernel, Right
from oarlock.runtime.linking import link
from oarlock.runtime.machines import host_machine, object_code

# A kernel sees each buffer at an address of its own, far from any other. So an access that
# leaves one buffer is caught even where the next one follows it in memory.
_REGION_BITS = 48
_FAULTS = {
    1: "an access out of bounds",
    2: "an access that is not aligned",
    3: "an access that the memory does not allow",
    4: "threads that should meet at a barrier or a warp's instruction do not",
}


@cache
def _native() -> Callable[[int], int]:
    text = resources.files(__package__).joinpath("blocks.ll").read_text(encoding="utf-8")
    library = link(object_code(text, host_machine()), "run_blocks")
    library.detach()
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_size_t)(library["run_blocks"])


def run_blocks(
    kernel: Kernel, launch: Launch, memory: Sequence[np.ndarray], backwards: bool
) -> None:
    """`memory` has the bytes of each of the launch's buffers."""
    written = [x for x, (_, writes) in zip(memory, launch.buffers, strict=True) if writes]
    regions = [(0, 0, 0)]  # the start, the size and the rights of each
    for x, (_, writes) in zip(memory, launch.buffers, strict=True):
        constant = not any(np.may_share_memory(x, other) for other in written)
        rights = Right.READ | Right.WRITE * writes | Right.CONSTANT * constant
        regions.append((address(x), x.size, rights))
    rows = [-(-size // 16) for size in kernel.shared.values()]
    shared = np.empty(sum(rows), np.complex128)  # which NumPy aligns to 16 bytes
    for position, size in enumerate(kernel.shared.values()):
        regions.append((address(shared) + 16 * sum(rows[:position]), size, Right.SHARED))

    names = [*kernel.parameters[: len(memory)], *kernel.shared]
    words = dict(zip(kernel.parameters, launch.parameters.view(np.uint64).tolist(), strict=True))
    words |= {name: region << _REGION_BITS for region, name in enumerate(names, 1)}
    known = kernel.constants | {kernel.slots[name]: word for name, word in words.items()}
    image = np.full(len(kernel.slots), np.iinfo(np.uint64).max, np.uint64)
    image[list(known)] = np.array(list(known.values()), np.uint64)
    registers = np.tile(image, (launch.threads, 1))
    registers[:, kernel.slots["%tid.x"]] = np.arange(launch.threads)
    registers[:, kernel.slots["%slots"]] = image.size

    table = np.array(regions, np.int64)
    machine = np.array(  # `%Machine` in `blocks.ll`
        [
            *(address(kernel.code), address(registers), image.size, address(table), len(table)),
            *(address(shared), shared.nbytes, launch.blocks, launch.threads, backwards, 0, 0),
        ],
        np.int64,
    )
    if fault := _native()(address(machine)):
        thread, place = machine[-2:].tolist()
        after, block = registers[thread, :2].tolist()
        where = f"block {block}, thread {thread}: {kernel.lines[after - 1]}"
        if place:
            region = place + (1 << _REGION_BITS - 1) >> _REGION_BITS
            if region in range(1, len(regions)):
                offset, size = place - (region << _REGION_BITS), regions[region][1]
                where += f", at byte {offset} of the {size} in {names[region - 1]}"
        raise GpuError(f"{kernel.name}: {_FAULTS[fault]}: {where}")
