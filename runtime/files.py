"""Files. They are written so that a reader, or a crash, sees the old one or the new one, whole."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

LFS_COMPLAINT = "it is a Git LFS pointer, and not the file itself; run `git lfs pull` to fetch that"


def is_lfs_pointer(head: bytes) -> bool:
    """What a clone holds in a large file's place when Git LFS is not installed."""
    return head.startswith(b"version https://git-lfs")


@contextmanager
def staged(
    path: Path, chunks: Iterable[bytes | memoryview], durable: bool = True
) -> Iterator[None]:
    """Writes beside `path` on entry, and moves the file into place on a clean exit.

    A `durable` file is on the disk before that, so it is whole even after a power cut. As with a
    plain write, an older file keeps its permissions and the symbolic links to it, and a device
    or a pipe, such as /dev/null, stays what it is.
    """
    if path.is_char_device() or path.is_fifo():
        yield
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    if replaces := path.is_file():
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("wb") as file:
            if replaces:
                shutil.copymode(path, draft)
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(
    path: Path, chunks: Iterable[bytes | memoryview], durable: bool = True
) -> None:
    with staged(path, chunks, durable):
        pass
