"""`auto_cast`: casts the operands of each call, which is then an ordinary call in any mode."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import get_ident
from typing import Any

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.operations import VIEWS, Operation
from oarlock._core.places import as_gpu
from oarlock._core.state import casting, process
from oarlock._core.tensor_base import TensorBase
from oarlock.amp._lists import LEVELS, Lists
from oarlock.dialects.dtypes import DType

# What moves or makes elements keeps its dtype, as do the optimizers, which are outside `_ops`.
_EXACT_FAMILIES = {"arrays", "creation", "inplace", "indexing", "methods", "reshaping"}
# Arguments that are never cast, as these functions take them in any float type.
_SPARED = {
    **dict.fromkeys(
        ("batch_norm", "batch_norm_training", "layer_norm", "instance_norm", "group_norm"),
        ("weight", "bias", "mean", "variance", "momentum"),
    ),
    **dict.fromkeys(("attention", "attention_weights"), ("mask",)),
}


def as_level(level: Any, callee: str, levels: Iterable[str] = LEVELS) -> str:
    if not isinstance(level, str) or level.upper() not in levels:
        raise error(ValueError, callee, f"level must be one of {levels}, but is {level!r}")
    return level.upper()


def as_half(dtype: Any, callee: str) -> DType:
    if not (found := as_dtype(dtype.lower() if isinstance(dtype, str) else dtype, callee)).is_half:
        raise error(ValueError, callee, f"dtype must be float16 or bfloat16, but is {found.label}")
    return found


def _is_exact(function: Operation) -> bool:
    package, _, family = function.body.__module__.rpartition(".")
    moves = family in _EXACT_FAMILIES or function.name in VIEWS or function.name == "cast"
    writes = function.writes and function.name not in _SPARED
    return bool(moves or writes or package != "oarlock._ops")


def _is_castable(x: Any) -> bool:
    """float64 never is, nor what lies on the CPU."""
    is_narrow = isinstance(x, TensorBase) and (x.dtype.is_half or x.dtype is DType.FLOAT32)
    return is_narrow and getattr(x, "_gpu", True) is not None


def _items(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _cast(value: Any, dtype: DType) -> Any:
    if isinstance(value, list | tuple):
        return [_cast(x, dtype) for x in value] if any(map(_is_castable, value)) else value
    return value.cast(dtype) if _is_castable(value) and value.dtype is not dtype else value


class _Policy:
    def __init__(self, level: str, half: DType, lists: Lists, promotes: bool) -> None:
        self.half, self._lists = half, lists
        # For a function in neither list. None stands for the widest of its operands.
        self._usual = {"OD": DType.FLOAT32, "O2": None if promotes else half}.get(level)

    def _dtype(self, function: Operation, operands: Iterable[Any]) -> DType:
        colours = {"white": self.half, "black": DType.FLOAT32, None: self._usual}
        if (dtype := colours[self._lists.colour(function)]) is not None:
            return dtype
        dtypes = {x.dtype for value in operands for x in _items(value) if _is_castable(x)}
        return dtypes.pop() if len(dtypes) == 1 else DType.FLOAT32

    def call(
        self, function: Operation, args: tuple[Any, ...], keywords: dict[str, Any], strict: bool
    ) -> Any:
        with casting(None):
            if not _is_exact(function):
                spared = "out", *_SPARED.get(function.name, ())
                given = dict(zip(function.positional, args, strict=False)) | keywords
                dtype = self._dtype(function, (x for k, x in given.items() if k not in spared))
                kept = {k for k, name in enumerate(function.positional) if name in spared}
                args = tuple(x if k in kept else _cast(x, dtype) for k, x in enumerate(args))
                keywords = {k: x if k in spared else _cast(x, dtype) for k, x in keywords.items()}
            return function.call(args, keywords, strict)


@contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: Any = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """For a while, this thread's calls on a GPU run in mixed precision. On the CPU nothing changes.

    The white list runs in `dtype`, and the black list in float32. Any other function takes the
    widest of its operands' types; or float32 at level OD, or `dtype` at O2 without `use_promote`.
    """
    level, policy = as_level(level, "auto_cast"), None
    lists = Lists(level, custom_white_list, custom_black_list)
    if enable and level != "O0":
        policy = _Policy(level, as_half(dtype, "auto_cast"), lists, use_promote)
    with casting(None if process.gpu is None else policy):
        yield


def autocast(
    device_type: str, dtype: Any = "float16", enabled: bool = True, cache_enabled: bool = True
) -> AbstractContextManager[None]:
    """`auto_cast` at level O1, as PyTorch spells it. It applies to the current device."""
    return auto_cast(enabled, dtype=dtype or "float16")


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Whether calls are being cast, which they never are on the CPU."""
    return get_ident() in process.casts


def get_autocast_dtype(device_type: str | None = None) -> str:
    """The half type of the `auto_cast` in force, or else float16."""
    return str(getattr(process.casts.get(get_ident()), "half", DType.FLOAT16).label)


def is_float16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` has an effect on that device. Both half types work on any."""
    return as_gpu(device, "is_float16_supported") is not None
