"""Host calls: the steps of a program that a library takes, and not generated code.

An artifact names a routine of `ROUTINES`, and can reach nothing else. A routine gets its operands
and then its results as dense arrays, and its options as keywords. It fills the results, leaves the
operands as they are, and raises `ValueError` for data that it cannot handle. It imports SciPy only
when it runs. Artifacts rely on each name and on what it takes. Its rules are a `prim.host.Routine`.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import fourier, lapack
from oarlock.runtime.artifact import PAUSE, UNANSWERED, FailedCheck

ROUTINES: dict[str, Callable[..., None]] = {**fourier.ROUTINES, **lapack.ROUTINES}
# Users' functions, by their number in this process. No artifact can call one: see `loaders.py`.
CALLBACKS: list[Callable[..., None]] = []

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_size_t)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, _Callback)


def perform(call: Mapping[str, Any], arrays: Sequence[np.ndarray]) -> None:
    """`call` is one of a signature's `host_calls`."""
    if not any(result.size for result in arrays[len(arrays) - call["writes"] :]):
        return None
    arrays = [_as_complex(x) if k in call["pairs"] else x for k, x in enumerate(arrays)]
    options = dict(call["options"])
    try:
        if call["routine"] == "callback":
            return CALLBACKS[options["key"]](*arrays)
        with np.errstate(all="ignore"):
            ROUTINES[call["routine"]](*arrays, **options)
    except ValueError as failure:
        message = f"{call.get('prefix', '')}{failure}"
        raise FailedCheck(ValueError, message, call["call"]) from None


def _as_complex(pairs: np.ndarray) -> np.ndarray:
    return pairs if pairs.dtype.kind == "c" else pairs.view(f"c{2 * pairs.itemsize}")[..., 0]


def serving(entry: int, calls: Sequence[Mapping[str, Any]]) -> Callable[[bytes], int]:
    """The entry function at that address, with a callback that makes its host calls."""
    native = _Entry(entry)

    def enter(frame: bytes) -> int:
        raised: list[BaseException] = []
        next(server := _serve(calls, raised))
        code = native(frame, _Callback(server.send))
        if raised:
            raise raised.pop()
        if code == UNANSWERED:  # a second Ctrl-C has cut the handling of the first short
            raise KeyboardInterrupt
        return code

    return enter


def _serve(
    calls: Sequence[Mapping[str, Any]], raised: list[BaseException]
) -> Generator[None, int, None]:
    """It is a generator so as to be inside its `try` already when the code calls back.

    A Ctrl-C during a kernel is raised by the first instruction that Python runs afterwards. In a
    function that comes before any `try`, and ctypes would swallow the exception.
    """
    try:
        while True:
            _answer(calls, (yield))
    except GeneratorExit:
        return
    except BaseException as failure:
        raised.append(failure)
    while True:
        yield


def _answer(calls: Sequence[Mapping[str, Any]], request: int) -> None:
    """A request is the call's number, then each tensor's address and sizes. 0 says it is done."""
    words = ctypes.cast(request, ctypes.POINTER(ctypes.c_int64))
    if words[0] == PAUSE:
        words[0] = 0
        return
    call, arrays, at = calls[words[0] - 1], [], 1
    for name, formulas in call["tensors"]:
        start, *shape = words[at : (at := at + 1 + len(formulas))]
        size = math.prod(shape) * np.dtype(name).itemsize
        memory = (ctypes.c_char * size).from_address(start) if size else None
        arrays.append(np.ndarray(shape, name, memory))
    perform(call, arrays)
    words[0] = 0
