"""Links object code into this process."""

from __future__ import annotations

import logging  # noqa: F401
import os
import threading
from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

# Held around compiling and linking. A fork waits for it, or the child would inherit LLVM's own
# locks in the hands of a thread that it does not have. It takes the lock of `logging`, which a
# compile needs, only after this one, because that module is imported first.
LLVM_LOCK = threading.RLock()
os.register_at_fork(
    before=LLVM_LOCK.acquire, after_in_parent=LLVM_LOCK.release, after_in_child=LLVM_LOCK.release
)

_numbers = count()


@cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # JITLink keeps an object in one piece. The default linker maps its code and its constants
    # apart, and aborts the process if more than 2 GiB, of weights say, lies between them.
    return llvm.create_lljit_compiler(use_jit_link=True)


def link(code: bytes, *names: str, parts: Iterable[bytes] = ()) -> Any:
    """A mapping from `names` to addresses. The code is unloaded when it is collected."""
    with LLVM_LOCK:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for part in parts:
            builder.add_object_img(part)
        for name in names:
            builder.export_symbol(name)
        return builder.link(_jit(), f"oarlock{next(_numbers)}")
