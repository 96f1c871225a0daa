"""The benchmark's kernels have to fit in a GPU's registers."""

import json
import subprocess
import sys
from pathlib import Path

import ptxas
import pytest

# In a process of its own, since the benchmark makes `import paddle` give Oarlock.
COMPILE = """
import json, gpu, oarlock
gpu.load_workloads()
found = {}
for name, work in gpu.REGISTRY.items():
    for size in (0, 512 << 20) if work.group == "kernel" else (0,):
        main, fetch, _ = gpu.program_of(gpu.scaled(work, size))
        *_, found[f"{name} {size}"] = oarlock.ir_stages(main, None, fetch, "gpu").values()
print(json.dumps(found))
"""


@pytest.mark.skipif(not ptxas.IS_PRESENT, reason="ptxas is not on the PATH")
@pytest.mark.thorough
def test_no_kernel_of_the_benchmark_spills():
    folder = Path(__file__).parents[2] / "benchmarks"
    found = json.loads(subprocess.check_output([sys.executable, "-B", "-c", COMPILE], cwd=folder))
    assert found
    for name, code in found.items():
        for target in ptxas.TARGETS:
            clean = " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"
            report = ptxas.assemble(code, target)
            assert report.count(clean) == code.count(".entry") > 0, (name, report)
