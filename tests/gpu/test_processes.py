"""What a whole process sees of the GPU, or of its absence."""

import os
import subprocess
import sys


def run_script(folder, source, *options, **variables):
    (folder / "main.py").write_text(f"import os, sys, paddle\n{source}")
    command = [sys.executable, "-m", "oarlock", "run", *options, "main.py"]
    environment = os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


WITHOUT_A_GPU = """
try:
    paddle.set_device("gpu")
except ValueError as error:
    print(paddle.is_compiled_with_cuda(), paddle.ones([2]).sum().item(), error)
"""


def test_without_a_gpu_the_error_says_what_is_missing(tmp_path):
    hidden = {"OARLOCK_GPU": "", "CUDA_VISIBLE_DEVICES": ""}
    answer = run_script(tmp_path, f"sys.modules['cuda'] = None{WITHOUT_A_GPU}", **hidden)
    assert answer.startswith("False 2.0 ") and "oarlock[cuda]" in answer
    answer = run_script(tmp_path, WITHOUT_A_GPU, **hidden)
    assert answer.startswith("False 2.0 ") and "NVIDIA's driver is" in answer


def test_a_forked_child_keeps_the_cpu_and_is_refused_the_gpu(tmp_path):
    source = """
x = paddle.ones([2]).cuda()
if os.fork() == 0:
    try:
        x + x
    except RuntimeError as error:
        print(paddle.ones([2]).sum().item(), paddle.is_compiled_with_cuda(), error, flush=True)
    os._exit(0)
os.wait()
print((x + x).tolist())
"""
    child, parent = run_script(tmp_path, source).splitlines()
    assert child.startswith("2.0 False a forked process") and parent == "[2.0, 2.0]"


def test_the_ptx_is_dumped_and_cached(tmp_path):
    source = "print(paddle.to_tensor([4.0]).cuda().sqrt().item(), 'xdsl' in sys.modules)"
    assert run_script(tmp_path, source, "--dump-ir", "ir").split() == ["2.0", "True"]
    (file,) = tmp_path.glob("ir/*/*.ptx")
    assert "sqrt.rn.f32" in file.read_text()
    assert run_script(tmp_path, source).split() == ["2.0", "False"]
