"""`runtime/gpu/cuda.py` through the real `cuda-bindings`, down to a stub of the driver."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# The bindings get every function of the driver from this one.
LIBRARY = """
void *(*look_up)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
  *function = look_up(name);
  if (status) *status = !*function;
  return 0;
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="the stub's library takes a C compiler")
def test_the_runtime_keeps_the_drivers_contract(tmp_path):
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", "-xc", "-"]
    subprocess.run(build, input=LIBRARY, text=True, cwd=tmp_path, check=True)
    folder = Path(__file__).parent
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu.stub_driver", "--real-gpu", "-s"]
    command += [folder / "test_devices.py", folder / "with_the_stub.py"]
    command += [f"--basetemp={tmp_path / 'inner'}"]
    paths = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(folder.parent)}
    paths["PATH"] = ""  # so no `ptxas`, which sees these kernels when the emulator runs them
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
