"""Artifacts that hold PTX."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._cli.main import main
from oarlock.runtime import load

KEPT = Path(__file__).parents[1] / "data/version1-gpu.oar"  # it stands for users' files
WEIGHT = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)


def write(path, targets):
    x, rows = paddle.static.data("x", [-1, 4]), paddle.static.data("rows", [-1], "int64")
    scores = x @ paddle.to_tensor(WEIGHT)
    paddle.compile_artifact(path, [x, rows], [F.softmax(scores)[rows], x.sum(0)], targets=targets)
    return path


def check(model, rng):
    for count in (3, 700, 3, 3):  # the same sizes again are replayed as a graph
        x, rows = rng.random((count, 4), "float32"), np.array([2, 0, -1])
        weights = np.exp(x @ WEIGHT)
        picked, sums = model(x=x, rows=rows)
        assert_close(picked, (weights / weights.sum(1, keepdims=True))[rows])
        assert_close(sums, x.sum(0))
    with pytest.raises(IndexError, match="index 3 is out of range for an axis of size 3"):
        model(x=x, rows=[3])
    picked, sums = model(x=x[:0], rows=rows[:0])
    assert (picked.shape, sums.tolist()) == ((0, 3), [0, 0, 0, 0])


def test_the_version_1_artifact_still_runs(rng):
    check(load(KEPT), rng)


def test_the_newest_target_that_the_gpu_has_is_chosen(program, gpu, tmp_path, monkeypatch, rng):
    file = write(tmp_path / "m.oar", "host,sm_80,sm_90")
    check(load(file), rng)
    for capability, chosen in [(100, "sm_90"), (86, "sm_80"), (75, "host")]:
        with monkeypatch.context() as patch:
            patch.setattr(gpu._gpu, "capability", capability)
            patch.setattr(gpu._gpu._driver, "load", lambda code: None)
            patch.setattr(gpu._gpu._driver, "kernel", lambda module, name: None)
            patch.setattr(gpu._gpu._driver, "unload", lambda module: None)
            assert load(file).target == chosen
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)  # as in a forked child
        assert load(file).target == "host"
    monkeypatch.setattr(gpu._gpu, "capability", 86)
    with pytest.raises(ValueError, match="sm_90 needs a GPU, but .* 8.6, and 9.0 or more"):
        load(file, "sm_90")


def test_weights_that_are_on_the_gpu_are_stored(program, gpu, tmp_path, rng):
    x, executor = paddle.static.data("x", [-1, 4]), paddle.static.Executor()
    y, data = paddle.nn.Linear(4, 3)(x), rng.random((5, 4), "float32")
    executor.run(paddle.static.default_startup_program())
    paddle.compile_artifact(tmp_path / "m.oar", x, y, targets="sm_80")
    assert_close(load(tmp_path / "m.oar")(x=data)[0], executor.run(None, {"x": data}, [y])[0])


def python(*arguments, **variables):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_compiling_needs_no_gpu_and_running_no_compiler(program, tmp_path, capsys):
    x, file = paddle.static.data("x", [-1]), tmp_path / "m.oar"
    paddle.static.save_inference_model(str(tmp_path / "m"), x, x * 2, paddle.static.Executor())
    hidden = {"OARLOCK_GPU": "", "CUDA_VISIBLE_DEVICES": ""}
    done = python("-m", "oarlock", "compile", tmp_path, "-o", file, "--target", "sm_80", **hidden)
    assert done.returncode == 0, done.stderr
    serve = (
        "import sys, oarlock.runtime; print(oarlock.runtime.load(sys.argv[1])(x=[4.0])[0], "
        "[x for x in sys.modules if x.startswith(('xdsl', 'scipy', 'oarlock.compiler'))])"
    )
    assert python("-c", serve, file).stdout == "[8.] []\n"
    assert "sm_80 needs a GPU, but NVIDIA's driver" in python("-c", serve, file, **hidden).stderr
    main(["inspect", str(file)])
    assert "target sm_80: chosen here" in capsys.readouterr().out
