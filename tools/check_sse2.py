"""Shows that an `x86-64` artifact runs on a baseline CPU, which refuses an `x86-64-v3` one.

The CPU is `qemu-x86_64 -cpu qemu64`, from Debian's qemu-user. It runs a temporary environment
that has neither xDSL nor SciPy, and a NumPy before 2.4, as later ones need x86-64-v2.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from importlib.metadata import version
from pathlib import Path

import numpy as np

import oarlock as paddle

ROOT = Path(__file__).resolve().parent.parent
QEMU = ["qemu-x86_64", "-cpu", "qemu64"]  # it has SSE3 too, without which no NumPy 2 starts

ON_THE_OLD_CPU = """
import os
import llvmlite.binding as llvm
import numpy as np
import oarlock.runtime

features = llvm.get_host_cpu_features()
assert features["sse2"] and not any(features[x] for x in ("ssse3", "sse4.1", "avx", "f16c", "fma"))
threads = len(os.listdir("/proc/self/task"))
model = oarlock.runtime.load("both.oar")
assert model.target == "x86-64", model.target
assert len(os.listdir("/proc/self/task")) == threads + 3
np.savez("results.npz", *model(**np.load("feed.npz")))
try:
    oarlock.runtime.load("v3.oar")
except ValueError as refusal:
    assert "avx2" in str(refusal), refusal
    print(refusal)
else:
    raise AssertionError("the x86-64-v3 artifact was loaded")
"""
# Relative to an element's size plus 1. FMA and the vector width change how sums round.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5}


def compile_artifacts(folder: Path) -> list[np.ndarray]:
    """Returns what this machine computes from the feed."""
    paddle.enable_static()
    paddle.seed(0)
    x = paddle.static.data("x", [-1, 96], "float32")
    fetches = [paddle.nn.functional.softmax(paddle.nn.Linear(96, 80)(x))]
    routines = [paddle.exp, paddle.tanh, paddle.sin, paddle.erf, paddle.floor, paddle.round]
    for wide in (x, x.astype("float64")):
        fetches += [routine(wide) for routine in routines]
        fetches += [paddle.log(wide.abs()), paddle.sqrt(wide.abs()), wide % 0.75, wide.sum(0) / 512]
        for half in ("float16", "bfloat16"):
            narrow = wide.astype(half)
            fetches.append((narrow * narrow).astype("float32"))
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    paddle.compile_artifact(folder / "both.oar", x, fetches, targets="x86-64,x86-64-v3")
    paddle.compile_artifact(folder / "v3.oar", x, fetches, targets="x86-64-v3")
    feed = {"x": np.random.default_rng(0).normal(size=(2001, 96)).astype("float32")}
    np.savez(folder / "feed.npz", **feed)
    return executor.run(feed=feed, fetch_list=fetches)


def make_environment(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    python = folder / "bin/python"
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*install, "numpy>=2,<2.4", f"llvmlite=={version('llvmlite')}"], check=True)
    subprocess.run([*install, "--no-deps", "--editable", ROOT], check=True)
    return python


def main() -> int:
    if shutil.which(QEMU[0]) is None:
        sys.exit(f"{QEMU[0]} is not installed; Debian has it in qemu-user")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        expected = compile_artifacts(folder)
        command = [*QEMU, make_environment(folder / "venv"), "-c", ON_THE_OLD_CPU]
        # Left to choose on qemu64, NumPy's OpenBLAS dies of an illegal instruction at import.
        variables = os.environ | {"OARLOCK_NUM_THREADS": "4", "OPENBLAS_CORETYPE": "Prescott"}
        if status := subprocess.run(command, cwd=folder, env=variables).returncode:
            sys.exit(f"the run under qemu ended with status {status}")
        with np.load(folder / "results.npz") as results:
            for got, wanted in zip(results.values(), expected, strict=True):
                tolerance = TOLERANCES[wanted.dtype.name]
                np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
    print(f"x86-64 ran on qemu64, on 4 threads: {len(expected)} results match this machine's")
    return 0


if __name__ == "__main__":
    sys.exit(main())
