"""`oarlock run`."""

import json
import subprocess
import sys

import pytest

from oarlock.compiler.cpu.target import host
from oarlock.compiler.pipeline import cpu_passes, tensor_passes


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
