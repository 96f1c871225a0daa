"""Writes files so that a reader, or a crash, sees the old one or the new one, whole."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(path: Path, chunks: Iterable[bytes | memoryview]) -> Iterator[None]:
    """Writes beside `path` on entry, and moves the file into place on a clean exit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        yield
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    with staged(path, chunks):
        pass
