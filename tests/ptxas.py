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
    """Returns what it says of each kernel's resources. Targets differ only in one directive."""
    code = re.sub(r"\.target \w+", f".target {target.name}", code)
    command = ["ptxas", f"-arch={target.name}", *options, "--verbose", "-o", os.devnull, "-"]
    done = subprocess.run(command, input=code, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return done.stderr


@contextmanager
def judging(is_thorough):
    """Notes each distinct kernel that is compiled inside, and assembles them all at the end."""
    kernels, headers = {}, []

    def noting(text, target):
        code = ptx(text, target)
        header, *parts = re.split(r"^\s*// \.globl", code, flags=re.MULTILINE)
        headers[:] = [header]
        for part in parts:
            name, _, body = part.strip().partition("\n")
            body = re.sub(r"//.*|(?<=\$L__BB)\d+", "", body)
            kernels[body.replace(name.split()[0], "KERNEL")] = None
        return code

    with mock.patch.object(pipeline, "ptx", noting):
        yield
    texts = [text.replace("KERNEL", f"kernel{k}") for k, text in enumerate(kernels)]
    for first in range(0, len(texts) if IS_PRESENT else 0, _BATCH):
        for target in TARGETS if is_thorough else [TARGETS[first // _BATCH % len(TARGETS)]]:
            report = assemble("\n".join(headers + texts[first : first + _BATCH]), target, "-O0")
            assert report.count("Compiling entry") == len(texts[first : first + _BATCH])
