"""`paddle.reader`: functions that make an iterator over samples, from before `DataLoader`."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock._core.lines import error as _error
from oarlock._lazy import on_demand as _on_demand

__all__ = [
    "ComposeNotAligned", "batch", "buffered", "cache", "chain", "compose", "firstn", "map_readers",
    "shuffle", "xmap_readers",
]  # fmt: skip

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


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: _Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> _Reader:
    """The settings are hints: samples are mapped as they are read, and so in order."""
    return map_readers(mapper, reader)


def buffered(reader: _Reader, size: int) -> _Reader:
    """A hint to read ahead."""
    return chain(reader)


def cache(reader: _Reader) -> _Reader:
    """Reads all the samples now, and once."""
    return tuple(reader()).__iter__


class ComposeNotAligned(ValueError):
    """The readers of `compose` have different lengths."""


def compose(*readers: _Reader, check_alignment: bool = True) -> _Reader:
    """A sample has the fields of all the readers, side by side."""

    def read() -> Iterator[tuple[Any, ...]]:
        end = object()
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=end):
            if any(x is end for x in parts):
                if check_alignment:
                    raise _error(ComposeNotAligned, "compose", "the readers differ in length")
                return
            yield sum((x if isinstance(x, tuple) else (x,) for x in parts), ())

    return read


__getattr__, __dir__ = _on_demand(__name__)
