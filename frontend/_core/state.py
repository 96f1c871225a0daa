"""The modes that change what a call does."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.devices import Device


class _Process:
    dynamic = True
    default_dtype = DType.FLOAT32
    gpu: Device | None = None  # where new tensors are made


class _Thread(threading.local):
    grad_enabled = True
    tracing = False  # inside a Paddle function, whose calls of others are plain calls


process, thread = _Process(), _Thread()
_names: list[Counter[str]] = [Counter()]


def in_dynamic_mode() -> bool:
    return process.dynamic


def in_pir_mode() -> bool:
    """Static mode, under the name of Paddle's IR."""
    return not process.dynamic


def unique_name(key: str) -> str:
    _names[-1][key] += 1
    return f"{key}_{_names[-1][key] - 1}"


@contextmanager
def fresh_names() -> Iterator[None]:
    """Generated names count from zero again for a while, so two Programs can share parameters."""
    _names.append(Counter())
    try:
        yield
    finally:
        _names.pop()


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """A label for Paddle's graph viewers. It changes nothing."""
    yield
