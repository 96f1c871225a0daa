"""`oarlock-opt` and the stages of the IR."""

import io
import os
import sys
from functools import partial

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._cli import opt
from oarlock.dialects.gpu import Gpu

DOUBLING = """func.func @f(%x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %y = prim.add %x, %x : f32[n]
  return %y : !prim.tensor<f32[n]>
}
"""


@pytest.fixture
def piped(monkeypatch, capsys):
    def run(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return opt.main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_opt_lists_its_passes(capsys):
    with pytest.raises(SystemExit):
        opt.main(["--help"])
    text = capsys.readouterr().out
    assert all(f"\n  {name} " in text for name in opt.PASSES)


def everything(x, half, index):
    y = F.layer_norm(paddle.sin(x.T) @ x, x.shape[-1:] if x.shape[-1] > 0 else [20])[index, ::-1]
    z = paddle.concat([y, paddle.diagflat(y[0, :20])]) % -0.0 + half.cast("bfloat16").sum()
    loss = paddle.where(z > float("nan"), z, -np.inf).min() + F.pairwise_distance(x, x[0], 3).mean()
    longer = partial(paddle.static.nn.cond, true_fn=lambda: half[:1], false_fn=lambda: half)
    grow = lambda v: paddle.concat([v, longer(v[0] > 0) * half[0]])  # noqa: E731
    loss += paddle.static.nn.while_loop(lambda v: v.sum() < 9, grow, [half])[0].sum()
    return [loss, index // 3 == 1, *paddle.static.gradients(loss, [x, half])]


def every_gpu_schedule(x, half, index):
    """The ops that both targets print are left to `everything` on the CPU."""
    scattered = paddle.static.gradients(x[index], x)
    halves = x.cast(half.dtype)
    return [x.T + 1, halves.T @ halves, x / x.max(1, keepdim=True), half.sum(), *scattered]


@pytest.mark.parametrize(
    ("symbolic", "device"), [(False, "cpu"), (True, "cpu"), (True, "gpu")], indirect=["device"]
)
@pytest.mark.thorough(symbolic=False)
def test_each_stage_parses_back_and_leads_to_the_next(tmp_path, symbolic, device):
    arrays = [np.ones((300, 20), "float32"), np.ones(3, "float16"), np.arange(70, dtype="uint8")]
    built = Built(every_gpu_schedule if device.is_gpu_place() else everything, arrays, symbolic)
    files = {x: text for x, text in built.stages().items() if ".mlir" in x}
    stages, names = list(files.values()), [file[3:].removesuffix(".mlir") for file in files]
    source, result = tmp_path / "in.mlir", tmp_path / "out.mlir"
    # The others have options, whose defaults need not be this target's.
    replayed = {"expand-calls", "autodiff", "lower-control", "plan-memory"}
    replayed |= {"thread", "vectorize", "hoist"}
    replayed |= (
        {"align-kernels", "lower-to-blocks", "expand-teams"} if device.is_gpu_place() else {"fuse"}
    )
    if device.is_gpu_place():
        assert all(any(op.name in text for text in stages) for op in Gpu.operations)
    for text, following, name in zip(stages, [*stages[1:], None], [*names[1:], None], strict=True):
        source.write_text(text)
        assert opt.main([str(source), "-o", str(result)]) == 0
        assert result.read_text().strip() == text.strip()
        if name in replayed:
            assert opt.main([str(source), "-p", name, "-o", str(result)]) == 0
            assert result.read_text().strip() == following.strip()


def test_a_feeds_name_stays_text(program, piped, device):
    name = 'x" }\n// -----\n<b>{0}%1 名\\\0\udc80'
    y = paddle.static.data(name, [-1]) * 2
    stages = paddle.ir_stages(program, {name: np.ones(2, "float32")}, [y])
    record, *_, llvm, assembly = stages.values()
    code, out, _ = piped(record, "--split-input-file")
    assert (code, out.strip()) == (0, record.strip()) and "<b>" in record
    assert piped(record, "-p", "expand-calls")[0] == 0 and "<b>" not in llvm + assembly
    assert paddle.static.Executor().run(program, {name: [4]}, [y])[0] == 8


def test_a_piece_may_be_empty(piped):
    code, out, _ = piped(f"// Cases\n// ----------\n{DOUBLING}// -----\n", "--split-input-file")
    assert code == 0 and out.count("builtin.module") == 3


@pytest.mark.parametrize(
    ("old", "new", "options", "complaint"),
    [
        ("", "", "--device gpu", "written for a CPU"),
        ("", "", "-p tile{vector_bytes=3}", "16, 32 or 64"),
        ("", "", "-p cpu{cores=3}", "takes no options"),
        ('"kernel0"', '"other"', "", "there is no kernel 'other'"),
        ("@kernel0", '@"a(b"', "", "letters, digits and _"),
        ("!prim.tensor<f32[n]>)", "!prim.tensor<f32[n]>, %y: tensor<3xf32>)", "", "tensor<3xf32>"),
        ("[n]", "[" * 2000, "", "recursion"),
    ],
    ids=range(7),
)
def test_a_slip_of_the_hand_is_named(piped, tmp_path, old, new, options, complaint):
    np.save(file := tmp_path / "x.npy", np.ones(3, "float32"))
    text = piped(DOUBLING, "-p", "fuse,lower-to-loops")[1].replace(old, new)
    code, _, err = piped(text, "--run", file, *options.split())
    assert code == 1 and complaint in err


def test_a_pipe_is_written_to_and_not_replaced(piped, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert piped(DOUBLING, "-o", pipe)[0] == 0 and b"prim.add" in reader.read()


def test_opt_keeps_the_old_output_when_it_fails(tmp_path, capsys):
    file = tmp_path / "in.mlir"
    file.write_text(source := "%y = prim.exp %missing : f32[2]")
    assert opt.main([str(file), "-o", str(file)]) == 1
    assert file.read_text() == source and "not defined" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "sign"),
    [("primitives", "prim.add"), ("x86-64", "loop.for"), ("sm_90", "blocks=")],
)
def test_a_pipeline_has_a_name(piped, name, sign):
    code, out, err = piped(DOUBLING, "-", "-p", name, "--timing", "--mlir-print-ir-after-all")
    assert code == 0 and sign in out
    assert " ms  simplify\n// IR after simplify\nbuiltin.module" in err


@pytest.mark.parametrize(
    ("change", "expected", "complaint"),
    [
        ("prim.reduce_sum %x axes=[0] : f32[n]", "gives f32[1]", ""),
        ("prim.exp %z : f32[n]", "not defined", ""),
        ("prim.reduce_sum %x axes=[0] : f32[n]", "something else", "gives f32[1]"),
        ("prim.exp %z : f32[n] // something else", "something else", "not defined"),
        ("prim.exp %x : f32[n]", "gives", "after line 4 lacks the error 'gives'"),
    ],
)
def test_diagnostics_are_verified(piped, change, expected, complaint):
    second = DOUBLING.replace("prim.add %x, %x : f32[n]", change)
    text = f"\ufeff{DOUBLING}// -----\n// expected-error @+2 {{{{{expected}}}}}\n{second}"
    code, _, err = piped(text, "--split-input-file", "--verify-diagnostics")
    assert code == bool(complaint) and complaint in err


def test_ir_that_is_edited_by_hand_runs(piped, tmp_path):
    np.save(file := tmp_path / "x.npy", np.array([1, 2, 3], ">f4"))
    assert piped(DOUBLING, "--run", file)[1] == "result0: float32[3]\n[2. 4. 6.]\n"
    edited = piped(DOUBLING, "-p", "cpu")[1].replace("arith.addf", "arith.mulf")
    assert "[1. 4. 9.]" in piped(edited, "--run", file)[1]
    np.save(file, np.ones((1, 2)))
    code, _, err = piped(DOUBLING, "--run", file)
    assert code == 1 and "takes (f32[n]), but got (float64[1, 2])" in err


def test_every_stage_runs(piped, tmp_path, device, rng):
    def function(x):
        return paddle.static.nn.cond(x[0, 0] > 0, lambda: x.sum(0), lambda: x.max(0).sqrt()) + 1

    np.save(file := tmp_path / "x.npy", x := rng.normal(size=(5, 3)))
    built, out = Built(function, [x]), tmp_path / "out.npz"
    stages = (text for name, text in built.stages().items() if name.endswith(".mlir"))
    for text in dict.fromkeys(stages):
        assert piped(text, "--run", file, "-o", out) == (0, "result0: float64[3]\n", "")
        with np.load(out) as results:
            assert_close(results["result0"], x.sum(0) + 1)
