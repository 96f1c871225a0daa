"""What Python costs in dygraph and under `to_static`, beside Paddle, and how memory grows.

python benchmarks/overhead.py
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROUNDS, STEPS = 3, 10_000


def microseconds(run: Callable[[], Any], number: int) -> float:
    run()
    return min(timeit.repeat(run, number=number, repeat=15)) / number * 1e6


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def training(paddle: Any, net: Any, shape: list[int], compiled: bool) -> Callable[[], None]:
    net = paddle.jit.to_static(net, full_graph=True, backend=None) if compiled else net
    optimizer, x = paddle.optimizer.Adam(1e-4, parameters=net.parameters()), paddle.randn(shape)

    def step() -> None:
        net(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()

    return step


def measure(with_memory: bool) -> dict[str, float]:
    import paddle

    nn, x, y = paddle.nn, paddle.ones([4]), paddle.ones([4])
    found = {"add, us": microseconds(lambda: x + y, 2000)}
    for mode, compiled in (("eager", False), ("to_static", True)):
        small = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 4))
        step = training(paddle, small, [32, 16], compiled)
        found[f"MLP step, {mode}, us"] = microseconds(step, 20)
        if with_memory:
            before = resident_mib()
            timeit.timeit(step, "import gc; gc.enable()", number=STEPS)
            found[f"growth over {STEPS} steps, {mode}, MiB"] = resident_mib() - before
        step = training(paddle, nn.TransformerEncoderLayer(128, 4, 512), [8, 64, 128], compiled)
        found[f"Transformer step, {mode}, us"] = microseconds(step, 1)
    return found


def main() -> None:
    peer = subprocess.check_output([Path(__file__).with_name("peers")], text=True).strip()
    commands = {"Oarlock": [sys.executable, "-m", "oarlock", "run"], "Paddle": [peer]}
    best: dict[str, dict[str, float]] = {}
    for turn in range(ROUNDS):
        for name, command in commands.items():
            task = "times" if turn or name == "Paddle" else "memory"
            printed = subprocess.check_output([*command, __file__, task], text=True)
            for row, value in json.loads(printed.splitlines()[-1]).items():
                best.setdefault(row, {})[name] = min(value, best.get(row, {}).get(name, value))
    for row, values in best.items():
        print(f"{row:<42}", *(f"{name} {value:9.2f}" for name, value in values.items()))


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1] == "memory"))) if sys.argv[1:] else main()
