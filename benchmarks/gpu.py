#!/usr/bin/env python3
"""Times kernels and dense operators on a GPU: Oarlock beside torch.compile and JAX."""

import argparse
import dataclasses
import math
import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import oarlock

sys.dont_write_bytecode = True
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the three share one GPU
oarlock.install()

import on_paddle  # noqa: E402
from workload import REGISTRY, load  # noqa: E402

CALLS = 20  # in a row, so that the GPU does not wait for Python between them
TINY = 1 << 12  # bytes; such a workload measures the cost of a call, and is not scaled
SCALED = ("kernel", "awkward")  # the groups that are bound by memory


def load_workloads():
    for name in ("workloads.py", "gpu_workloads.py"):
        load(Path(__file__).with_name(name))


def program_of(work):
    """The Program and its fetches, and the bytes that it has to read and write."""
    inputs = [np.broadcast_to(np.zeros((), work.dtype), shape) for shape in work.inputs]
    weights = [np.zeros(weight.shape, work.dtype) for weight in work.weights]
    _, main, data, fetch = on_paddle.build(work, inputs, weights)
    oarlock.disable_static()
    return main, fetch, sum(math.prod(x.shape) for x in data + fetch) * inputs[0].itemsize


def scaled(work, least_bytes):
    """Doubles the first size, wherever it occurs, until the data is too large for the cache."""
    while work.group in SCALED and TINY < program_of(work)[2] < least_bytes:
        first = work.inputs[0][0]
        inputs = [tuple(2 * n if n == first else n for n in shape) for shape in work.inputs]
        work = dataclasses.replace(work, inputs=inputs)
    return work


def on_oarlock(work, inputs):
    main, fetch, _ = program_of(work)
    executor = oarlock.static.Executor("gpu")
    feed = {f"x{k}": oarlock.to_tensor(x, place="gpu") for k, x in enumerate(inputs)}
    return (
        lambda: executor.run(main, feed, fetch, return_numpy=False),
        lambda _: oarlock.device.synchronize("gpu"),
    )


def on_torch(work, inputs, device):
    import on_torch
    import torch

    with torch.device(device):
        step = on_torch.compiled(work, inputs, [])
    return step, lambda _: torch.get_device_module(device).synchronize()


def on_jax(work, inputs):
    import jax
    import on_jax

    return on_jax.started(work, inputs, []), jax.block_until_ready


def copying(size, device):
    import torch

    source, target = (torch.zeros(size // 8, device=device) for _ in range(2))
    return lambda: target.copy_(source), lambda _: torch.get_device_module(device).synchronize()


def seconds(step, wait):
    wait(step())
    start = time.perf_counter()
    for _ in range(CALLS):
        results = step()
    wait(results)
    return (time.perf_counter() - start) / CALLS


def agrees(results, reference):
    """Whether each is within 0.1% of the reference in the Euclidean norm, or 1% in float16."""
    pairs = zip(map(np.asarray, results), (x.cpu().numpy() for x in reference), strict=True)
    wide = ((a.astype(float), b.astype(float), 1e-2 if b.itemsize == 2 else 1e-3) for a, b in pairs)
    return all(np.linalg.norm(a - b) <= share * np.linalg.norm(b) for a, b, share in wide)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="^(kernel|gpu) ", help="a regex over groups and names")
    parser.add_argument("--mebibytes", default=512, type=int, help="the least data of a workload")
    parser.add_argument("--rounds", default=5, type=int)
    args = parser.parse_args()

    import jax

    # With the emulator only the results mean anything, and the peers stay on the CPU.
    device = "cpu" if os.environ.get("OARLOCK_GPU") == "emulate" else "cuda"
    print(oarlock.device.cuda.get_device_name())
    if device == "cuda" and jax.default_backend() != "gpu":
        sys.exit("JAX finds no GPU; install jax[cuda13] or jax[cuda12]")
    load_workloads()
    columns = ("oarlock", "torch.compile", "jax", "copy", "best peer", "of copy")
    print(f"{'milliseconds':30}", *(f"{column:>13}" for column in columns))
    ratios, wrong = [], []
    for name, work in REGISTRY.items():
        if work.weights or not re.search(args.only, f"{work.group} {name}"):
            continue
        work = scaled(work, args.mebibytes << 20)
        (inputs, _), size = work.data(), program_of(work)[2]
        contenders = [
            on_oarlock(work, inputs),
            on_torch(work, inputs, device),
            on_jax(work, inputs),
        ]
        if not agrees(contenders[0][0](), contenders[1][0]()):
            wrong.append(name)
        contenders.append(copying(size, device))
        rounds = [[seconds(*x) for x in contenders] for _ in range(args.rounds)]
        ours, *peers, copy = times = list(map(min, zip(*rounds, strict=True)))
        ratios.append(min(peers) / ours)
        cells = (f"{1e3 * x:13.3f}" for x in times)
        print(f"{name:30}", *cells, f"{ratios[-1]:12.2f}x {copy / ours:13.0%}", flush=True)
        oarlock.device.cuda.empty_cache()
    mean = statistics.geometric_mean(ratios)
    print(f"oarlock is {mean:.2f}x the best peer (worst {min(ratios):.2f}x)")
    return f"wrong results: {', '.join(wrong)}" if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
