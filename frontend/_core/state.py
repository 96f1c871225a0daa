"""The modes that change what a call does."""

from __future__ import annotations

import threading
from collections import Counter

from oarlock.dialects.dtypes import DType


class _Process:
    dynamic = True
    default_dtype = DType.FLOAT32


class _Thread(threading.local):
    grad_enabled = True
    tracing = False  # inside a Paddle function, whose calls of others are plain calls


process, thread = _Process(), _Thread()
_names: Counter[str] = Counter()


def in_dynamic_mode() -> bool:
    return process.dynamic


def unique_name(prefix: str) -> str:
    _names[prefix] += 1
    return f"{prefix}_{_names[prefix] - 1}"
