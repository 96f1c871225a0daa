"""`paddle.reader`: functions that make an iterator over samples, from before `DataLoader`."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock._core.lines import error as _error
from oarlock._lazy import on_demand as _on_demand

__all__ = ["batch", "chain", "firstn", "map_readers", "shuffle"]

_Reader = Callable[[], Iterable[Any]]


def batch(reader: _Reader, batch_size: int, drop_last: bool = False) -> _Reader:
    """A reader of lists of samples."""
    if (size := int(batch_size)) < 1:
        raise _error(ValueError, "batch", f"batch_size must be positive, but is {batch_size}")

    def read() -> Iterator[list[Any]]:
        samples = iter(reader())
        while len(part := list(itertools.islice(samples, size))) >= (size if drop_last else 1):
            yield part

    return read


def shuffle(reader: _Reader, buf_size: int) -> _Reader:
    """Shuffles each run of `buf_size` samples, with Python's generator."""
    parts = batch(reader, buf_size)

    def read() -> Iterator[Any]:
        for part in parts():
            random.shuffle(part)
            yield from part

    return read


def chain(*readers: _Reader) -> _Reader:
    return lambda: (sample for reader in readers for sample in reader())


def firstn(reader: _Reader, n: int) -> _Reader:
    return lambda: itertools.islice(reader(), n)


def map_readers(func: Callable[..., Any], *readers: _Reader) -> _Reader:
    return lambda: map(func, *(reader() for reader in readers))


__getattr__, __dir__ = _on_demand(__name__)
