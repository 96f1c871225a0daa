"""`oarlock run`, `oarlock-opt` and the stages of the IR."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from helpers import Built

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._cli import opt
from oarlock.compiler.cpu.target import host
from oarlock.compiler.pipeline import cpu_passes, tensor_passes
from oarlock.dialects.gpu import Gpu


def oarlock(folder, *arguments):
    command = [sys.executable, "-m", "oarlock", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_run_behaves_as_python_does(tmp_path):
    (tmp_path / "my 脚本").mkdir()
    (tmp_path / "my 脚本/neighbour.py").write_text("NAME = 'next door'")
    (tmp_path / "my 脚本/main.py").write_bytes(
        b"\xef\xbb\xbfimport sys, neighbour, oarlock, paddle.nn.functional as F\r\n"
        b"from paddle.base import core\r\n"
        b"print(__name__, sys.argv, neighbour.NAME, F is oarlock.nn.functional,"
        b" F.__spec__.name)\r\n"
        b"sys.exit(3)\r\n"
    )
    done = oarlock(tmp_path, "run", "my 脚本/main.py", "-m", "--dump-ir", "--", "-h")
    arguments = ["my 脚本/main.py", "-m", "--dump-ir", "--", "-h"]
    assert done.stdout == f"__main__ {arguments} next door True oarlock.nn.functional\n"
    assert done.returncode == 3


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_children_see_the_alias(tmp_path, method):
    (tmp_path / "main.py").write_text(
        "import multiprocessing, paddle\n"
        "def work(n): return paddle.__name__, int(paddle.ones([n]).sum())\n"
        "if __name__ == '__main__':\n"
        f"    with multiprocessing.get_context({method!r}).Pool(1) as pool:\n"
        "        print(pool.map(work, [4]))\n"
    )
    assert oarlock(tmp_path, "run", "-m", "main").stdout == "[('oarlock', 4)]\n"
    assert oarlock(tmp_path, "run", "main.py").stdout == "[('oarlock', 4)]\n"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("import paddle.fleet", "Oarlock does not support paddle.fleet"),
        ("import paddle; paddle.nothing", "Oarlock does not support paddle.nothing"),
        (None, "cannot open 'main.py'"),
    ],
)
def test_run_names_what_is_missing(tmp_path, source, complaint):
    if source:
        (tmp_path / "main.py").write_text(source)
    done = oarlock(tmp_path, "run", "main.py")
    assert done.returncode and complaint in done.stderr and "runpy" not in done.stderr


def test_dump_ir_writes_every_stage_even_with_a_warm_cache(tmp_path):
    (tmp_path / "main.py").write_text("import paddle; paddle.to_tensor([1.0]).exp()")
    oarlock(tmp_path, "run", "main.py")
    assert oarlock(tmp_path, "run", "--dump-ir", "ir", "main.py").returncode == 0
    (folder,) = (tmp_path / "ir").iterdir()
    names = [file.name[3:] for file in sorted(folder.iterdir())]
    assert names == [
        "record.mlir",
        *(f"{step.name}.mlir" for step in tensor_passes({}) + cpu_passes(host())),
        "llvm.ll",
        "assembly.s",
    ]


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


def test_a_feeds_name_stays_text(program, tmp_path):
    name = 'x" }\n// <b>{0}%1 名'
    y = paddle.static.data(name, [-1]) * 2
    stages = paddle.ir_stages(program, {name: np.ones(2, "float32")}, [y])
    (tmp_path / "in.mlir").write_text(stages["00-record.mlir"])
    assert (
        opt.main([str(tmp_path / "in.mlir"), "-p", "expand-calls", "-o", str(tmp_path / "out")])
        == 0
    )
    assert paddle.static.Executor().run(program, {name: [4]}, [y])[0] == 8


def test_opt_keeps_the_old_output_when_it_fails(tmp_path, capsys):
    file = tmp_path / "in.mlir"
    file.write_text(source := "%y = prim.exp %missing : f32[2]")
    assert opt.main([str(file), "-o", str(file)]) == 1
    assert file.read_text() == source and "not defined" in capsys.readouterr().err


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_profile_names_each_kernel_with_its_calls_its_line_and_its_work(tmp_path, device):
    (tmp_path / "main.py").write_text(
        f"import paddle; paddle.set_device({device!r})\n"
        "x = paddle.ones([64, 64])\n"
        "for _ in range(3): x @ x\n"
        "x @ x\n"
        "paddle.jit.to_static(lambda x: paddle.tanh(x @ x))(x)\n"
        "raise SystemExit(3)\n"
    )
    done = oarlock(tmp_path, "run", "--trace", "trace.json", "main.py")
    assert done.returncode == 3
    rows = {x[6]: x for x in map(str.split, done.stderr.splitlines()) if len(x) > 8}
    assert [rows[f"main.py:{line}"][2] for line in (3, 4, 5)] == ["3", "1", "1"]
    assert rows["main.py:5"][8:] == ["matmul,", "tanh"]
    _, _, _, microseconds, gflops, gigabytes, *_ = rows["main.py:4"]
    for rate, work in ((gflops, 2 * 64**3), (gigabytes, 3 * 4 * 64**2)):
        assert float(rate) == pytest.approx(work / float(microseconds) / 1e3, rel=0.1, abs=0.06)
    assert "lower-to-" in done.stderr
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events][-5:] == [*["matmul"] * 4, "matmul, tanh"]
