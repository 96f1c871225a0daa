"""Paddle's flags. Nearly all tune its allocators, libraries and passes, and are hints here."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import Line, error, user_line
from oarlock.compiler import cache
from oarlock.dialects.dtypes import decode
from oarlock.dialects.errors import user_error

# Those that scripts read before they set them, so as to put them back.
_DEFAULTS: dict[str, Any] = {
    f"FLAGS_{name}": value
    for name, value in {
        "allocator_strategy": "auto_growth", "benchmark": False, "call_stack_level": 1,
        "check_nan_inf": False, "check_nan_inf_level": 0, "conv_workspace_size_limit": 512,
        "cudnn_batchnorm_spatial_persistent": False, "cudnn_deterministic": False,
        "cudnn_exhaustive_search": False, "eager_delete_tensor_gb": 0.0,
        "embedding_deterministic": 0, "enable_api_kernel_fallback": True, "enable_pir_api": True,
        "enable_pir_in_executor": False, "fraction_of_cpu_memory_to_use": 1.0,
        "fraction_of_gpu_memory_to_use": 0.92, "low_precision_op_list": 0,
        "max_inplace_grad_add": 0, "paddle_num_threads": 1, "set_to_1d": False,
        "sort_sum_gradient": False, "use_accuracy_compatible_kernel": False, "use_cinn": False,
        "use_mkldnn": False, "use_onednn": False, "use_pinned_memory": True,
        "use_stride_compute_kernel": True, "use_stride_kernel": True, "use_system_allocator": False,
    }.items()
}  # fmt: skip
# Another value would change what a program does, so Oarlock says that it has none.
_FIXED = {
    "FLAGS_set_to_1d": "a 0-d tensor gives a 0-d array",
    "FLAGS_use_stride_kernel": "views share their memory",
}
_TRUTHS = {"1", "true", "t", "yes", "y", "on"}


def _from_text(name: str, text: str) -> Any:
    kind = type(_DEFAULTS.get(name, ""))
    try:
        return text.strip().lower() in _TRUTHS if kind is bool else kind(text)
    except ValueError:
        raise ValueError(f"the variable {name} must be {kind.__name__}, but is {text!r}") from None


values = _DEFAULTS | {k: _from_text(k, x) for k, x in os.environ.items() if k.startswith("FLAGS_")}


def _take_effect() -> None:
    cache.checks_finite = values["FLAGS_check_nan_inf"] and not values["FLAGS_check_nan_inf_level"]


_take_effect()


def _checked(name: Any, value: Any) -> Any:
    if not isinstance(name, str) or not name.startswith("FLAGS_"):
        raise error(ValueError, "set_flags", f"a flag's name starts with FLAGS_, unlike {name!r}")
    kind = type(_DEFAULTS.get(name, value))
    if not isinstance(value, {bool: int, float: int | float}.get(kind, kind)):
        raise error(TypeError, "set_flags", f"{name} must be {kind.__name__}, but is {value!r}")
    if name in _FIXED and kind(value) != _DEFAULTS[name]:
        _warn(f"{name}={value} has no effect in Oarlock, where {_FIXED[name]}")
    return kind(value) if name in _DEFAULTS else value


def _warn(text: str) -> None:
    warnings.warn_explicit(text, UserWarning, *user_line())


def set_flags(flags: Mapping[str, Any]) -> None:
    """If one of them is refused, none changes."""
    if not isinstance(flags, Mapping):
        raise error(TypeError, "set_flags", f"expected a dict, but got {type(flags).__name__}")
    values.update({name: _checked(name, value) for name, value in flags.items()})
    _take_effect()


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """A flag has a value if it is a common one, or was set here or in the environment."""
    if not isinstance(flags, str | list | tuple):
        raise error(TypeError, "get_flags", f"expected names, but got {type(flags).__name__}")
    names = [flags] if isinstance(flags, str) else flags
    for name in names:
        if name not in values:
            raise error(ValueError, "get_flags", f"the flag {name!r} has no value")
    return {name: values[name] for name in names}


def check_finite(callee: str, results: Sequence[Any], line: Line | None = None) -> None:
    """What `FLAGS_check_nan_inf` asks for. A `FLAGS_check_nan_inf_level` above 0 only warns."""
    for position, result in enumerate(results):
        numbers = decode(np.asarray(result))
        if not np.isfinite(numbers).all():
            counts = f"{np.isnan(numbers).sum()} NaN and {np.isinf(numbers).sum()} Inf"
            text = f"there are {counts} in result {position}, of shape {list(numbers.shape)}"
            if not values["FLAGS_check_nan_inf_level"]:
                raise user_error(RuntimeError, str(line or user_line()), callee, text)
            _warn(f"{callee}: {text}")
