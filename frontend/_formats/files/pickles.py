"""Pickles that hold data and nothing else: arrays, numbers, text and Python's containers.

Reading one imports nothing that it names. Even NumPy's classes have stand-ins, since a file could
make the real ones take its bytes for pointers.
"""

from __future__ import annotations

import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

_KINDS = "biufcSU"
_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_DEEPEST, _MOST_INNER_ITEMS = 100, 1 << 24  # of tuples within tuples


class Refused(ValueError):
    """Something other than data. The message is its name."""


class _Dtype:
    def __init__(self, code: str, *flags: Any) -> None:
        if not re.fullmatch(rf"[{_KINDS}]\d+", code):
            raise Refused("an array of objects" if code[0] == "O" else f"the dtype {code!r}")
        self.real = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.real = self.real.newbyteorder(state[1])


class _Array:
    def __init__(self, *placeholders: Any) -> None:
        if not placeholders or placeholders[0] is not _Array:
            raise Refused("a call of numpy.ndarray")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, shape, dtype, by_columns, data = state
        self.real = _elements(dtype, data).reshape(shape, order="F" if by_columns else "C")


def _elements(dtype: _Dtype, data: bytes | str) -> np.ndarray:
    """Python 2 wrote bytes as text."""
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype.real)


def _scalar(dtype: _Dtype, data: bytes | str) -> Any:
    return _elements(dtype, data)[0] if dtype.real.itemsize else dtype.real.type()


def _encode(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise Refused(f"_codecs.encode to {encoding!r}")
    return text.encode("latin1")


def _static_tensor(*arguments: Any) -> _Array:
    match arguments:
        case ("data", {"data": _Array() as array, **others}) if not others:
            return array
    raise Refused("builtins.eval")


_ALLOWED: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy._core.multiarray._reconstruct": _Array,
    "numpy._core.multiarray.scalar": _scalar,
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _encode,
    "builtins.eval": _static_tensor,
    "builtins.bytes": lambda: b"",  # as protocol 2 spells that
    **{f"builtins.{kind.__name__}": kind for kind in (tuple, set, frozenset, complex)},
}
_FORMER_MODULES = {"numpy.core.multiarray": "numpy._core.multiarray", "__builtin__": "builtins"}


def _measuring(step: Callable[[Any], None]) -> Callable[[Any], None]:
    def measured(self: _Unpickler) -> None:
        step(self)
        if self.stack and type(top := self.stack[-1]) is tuple and id(top) not in self.tuples:
            inner = [self.tuples.get(id(x), (x, 0, 0)) for x in top if type(x) is tuple]
            depth = 1 + max((depth for _, depth, _ in inner), default=0)
            items = len(top) + sum(items for *_, items in inner)
            if depth > _DEEPEST or items > len(top) + _MOST_INNER_ITEMS:
                raise ValueError("its tuples are nested past the limit")
            self.tuples[id(top)] = top, depth, items

    return measured


class _Unpickler(pickle._Unpickler):
    """The one written in Python. That in C fills gigabytes for one large index into its memo.

    Tuples are measured, as hashing a deep one overflows the stack, and one of shared parts takes
    exponential time. A bytearray would be filled before the file is known to hold it.
    """

    stack: list[Any]
    dispatch = {
        code: _measuring(step)
        for code, step in pickle._Unpickler.dispatch.items()
        if code != pickle.BYTEARRAY8[0]
    }

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")
        self.tuples: dict[int, tuple[Any, int, int]] = {}  # each, with its depth and all its items

    def find_class(self, module: str, name: str) -> Any:
        if (found := _ALLOWED.get(f"{_FORMER_MODULES.get(module, module)}.{name}")) is None:
            raise Refused(f"{module}.{name}")
        return found


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in plain containers. `change` sees each part first, and may give NotImplemented.

    What is shared stays shared, so the work is in proportion to the pickle's length.
    """
    done: dict[int, tuple[Any, Any]] = {}

    def rebuilt(x: Any) -> Any:
        if isinstance(x, dict):
            pairs = [(visit(key), visit(item)) for key, item in x.items()]
            return OrderedDict(pairs) if isinstance(x, OrderedDict) else dict(pairs)
        kinds = (kind for kind in (list, tuple, set, frozenset) if isinstance(x, kind))
        return x if (kind := next(kinds, None)) is None else kind(map(visit, x))

    def visit(x: Any) -> Any:
        if id(x) not in done:
            changed = change(x)
            done[id(x)] = x, rebuilt(x) if changed is NotImplemented else changed
        return done[id(x)][1]

    return visit(value)


def _checked(x: Any) -> Any:
    if isinstance(x, np.ndarray | np.generic):
        if x.dtype.kind not in _KINDS:
            raise Refused(f"an array of type {x.dtype}")
        return np.asarray(x) if isinstance(x, np.ndarray) else x
    if type(x) in _SCALARS or isinstance(x, dict | list | tuple | set | frozenset):
        return NotImplemented
    raise Refused(f"{type(x).__module__}.{type(x).__qualname__}")


def chunks(value: Any, protocol: int) -> list[bytes]:
    """Refuses what `read` would, so that every file that is written can be opened."""
    written: list[bytes] = []
    pickle.dump(mapped(value, _checked), SimpleNamespace(write=written.append), protocol)
    return written


def read(file: BinaryIO) -> Any:
    """Its arrays are read-only, and in the writer's byte order."""

    def real(x: Any) -> Any:
        if callable(x):
            raise Refused("a class or a function")
        return x.real if isinstance(x, _Array | _Dtype) else NotImplemented

    return mapped(_Unpickler(file).load(), real)
