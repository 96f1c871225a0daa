"""Keeps weights out of memory once a prologue has packed them.

They cannot be freed, as another variant packs them again and some kernels read them for rare
values. So they lie in a mapped file, from which the system fetches a page when it is read.
"""

from __future__ import annotations

import mmap
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from oarlock.runtime.buffers import ALIGNMENT

LEAST_PAGED = 1 << 23  # bytes of weights; fewer are not worth a file or a thread
_LEAST_PAUSE = 0.001  # seconds
_PAUSES_PER_DROP = 20  # pages that are still in use come back, which costs about as much again


def filed(
    arrays: Mapping[str, np.ndarray], folder: Path
) -> tuple[mmap.mmap, dict[str, np.ndarray]]:
    """Read-only copies in a file with no name, so nobody can change it or leave it behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        starts = {}
        for name, array in arrays.items():
            starts[name] = file.seek(-file.tell() % ALIGNMENT, 1)
            file.write(array.data)
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return mapping, {
        name: np.ndarray(array.shape, array.dtype, mapping, starts[name])
        for name, array in arrays.items()
    }


@contextmanager
def read_once(mapping: mmap.mmap) -> Iterator[None]:
    """Drops a file's pages while native code reads them, and not only after, for a lower peak."""
    done = threading.Event()

    def keep_dropping() -> None:
        pause = 0.0
        while not done.wait(pause):
            start = time.thread_time()
            _drop(mapping)
            pause = max(_PAUSES_PER_DROP * (time.thread_time() - start), _LEAST_PAUSE)

    dropper = threading.Thread(target=keep_dropping, daemon=True)
    with suppress(RuntimeError):  # the process may start no more threads
        dropper.start()
    try:
        yield
    finally:
        done.set()
        if dropper.is_alive():
            dropper.join()
        _drop(mapping)


def _drop(mapping: mmap.mmap) -> None:
    with suppress(OSError):  # the process has locked its memory
        mapping.madvise(mmap.MADV_DONTNEED)
