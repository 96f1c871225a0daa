"""NVIDIA's assembler, as a judge of every kernel that the tests compile for a GPU."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from unittest import mock

from oarlock.compiler import pipeline
from oarlock.compiler.gpu.codegen import ptx
from oarlock.compiler.gpu.target import SM_80, SM_90

IS_PRESENT = shutil.which("ptxas") is not None
TARGETS = SM_80, SM_90
_BATCH = 40  # kernels; starting the assembler costs as much as a few of them


def assemble(code, target, *options):
    """Returns what it says of each kernel's resources."""
    command = ["ptxas", f"-arch={target.name}", *options, "--verbose", "-o", os.devnull, "-"]
    done = subprocess.run(command, input=code, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return done.stderr


@contextmanager
def judging():
    """Notes each distinct kernel that is compiled inside, and assembles them all at the end."""
    kernels, footer = {}, []

    def noting(text, target):
        *parts, attributes, weights = text.split("\n\n")
        footer[:] = attributes, weights
        for part in parts:
            name = re.search(r"ptx_kernel void (@\w+)", part)[1]
            kernels[part.replace(name, "@KERNEL")] = None
        return ptx(text, target)

    with mock.patch.object(pipeline, "ptx", noting):
        yield
    texts = [text.replace("@KERNEL", f"@kernel{k}") for k, text in enumerate(kernels)]
    for first in range(0, len(texts) if IS_PRESENT else 0, _BATCH):
        for target in TARGETS:
            assemble(
                ptx("\n\n".join(texts[first : first + _BATCH] + footer), target), target, "-O0"
            )
