"""Switches between dygraph and static mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock._core.places import as_gpu
from oarlock._core.state import process


def enable_static() -> None:
    """From now on, calls are recorded in the default Program."""
    process.dynamic = False


def disable_static(place: Any = None) -> None:
    """From now on, calls run at once. A place becomes the current device."""
    process.gpu, process.dynamic = as_gpu(place, "disable_static"), True


@contextmanager
def dygraph_guard(place: Any = None) -> Iterator[None]:
    """Dygraph mode for a while."""
    outer = process.dynamic, process.gpu
    disable_static(place)
    try:
        yield
    finally:
        process.dynamic, process.gpu = outer
