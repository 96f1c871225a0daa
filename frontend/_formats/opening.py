"""Reads a saved model's files, and blames them for what is wrong in them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

import numpy as np

from oarlock._core.lines import error
from oarlock._formats.files import params
from oarlock._formats.files.pir import Type
from oarlock.runtime.files import LFS_COMPLAINT, is_lfs_pointer

# Fixed sizes of feeds that are read as -1, each by the feed's name and the axis.
Freed = frozenset[tuple[str, int]]


def unlike(name: str, declared: Sequence[int], given: Sequence[int]) -> Freed:
    """Paddle lets any size of a feed differ from the declared one, and scripts rely on that."""
    pairs = enumerate(zip(declared, given, strict=False))
    return frozenset((name, axis) for axis, (m, n) in pairs if m != n and -1 not in (m, n))


@contextmanager
def blaming(file: Path | str, callee: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise error(ValueError, callee, f"cannot read {file}: {problem.strerror}") from None
    except RecursionError:
        raise error(ValueError, callee, f"cannot load {file}: it is nested too deeply") from None
    except (NotImplementedError, ValueError) as problem:
        kind = ValueError if isinstance(problem, ValueError) else NotImplementedError
        raise error(kind, callee, f"cannot load {file}: {problem}") from None


@contextmanager
def _opened(path: Path, callee: str) -> Iterator[BufferedReader]:
    with blaming(path, callee), path.open("rb") as file:
        if is_lfs_pointer(file.peek()):
            raise ValueError(LFS_COMPLAINT)
        yield file


def read_program(path: Path, callee: str) -> bytes:
    with _opened(path, callee) as file:
        return file.read()


def read_parameters(path: Path, types: Mapping[str, Type], callee: str) -> dict[str, np.ndarray]:
    """A model that has none needs no file."""
    if not types:
        return {}
    with _opened(path, callee) as file:
        return params.read(file, types)
