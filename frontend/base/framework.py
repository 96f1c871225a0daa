"""`paddle.base.framework`."""

# ruff: noqa: F401
from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any

from oarlock._core.dtypes import as_dtype as _as_dtype
from oarlock._core.flags import get_flags, set_flags
from oarlock._core.lines import error as _error
from oarlock._core.names import name_scope
from oarlock._core.places import (
    cpu_places,
    cuda_places,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from oarlock._core.places import current_place as _current_expected_place
from oarlock._core.state import in_dynamic_mode as in_dygraph_mode
from oarlock._core.state import in_pir_mode
from oarlock._eager.tensor import Parameter as EagerParamBase
from oarlock._layers.parameters import StaticParameter as Parameter
from oarlock._lazy import on_demand as _on_demand
from oarlock._static.program import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
    switch_main_program,
    switch_startup_program,
)


def in_dynamic_or_pir_mode() -> bool:
    """Always: there is no counterpart of Paddle's older IR."""
    return True


def in_cinn_mode() -> bool:
    return False


use_pir_api, in_pir_executor_mode = in_dynamic_or_pir_mode, in_cinn_mode
_current_expected_place_ = _current_expected_place


def convert_np_dtype_to_dtype_(np_dtype: _Any) -> _Any:
    return _as_dtype(np_dtype, "convert_np_dtype_to_dtype_")


def _only_in(dynamic: bool, mode: str) -> _Callable[..., _Any]:
    def decorate(function: _Callable[..., _Any]) -> _Callable[..., _Any]:
        @_wraps(function)
        def checked(*args: _Any, **keywords: _Any) -> _Any:
            if in_dygraph_mode() != dynamic:
                raise _error(AssertionError, function.__name__, f"needs {mode} mode")
            return function(*args, **keywords)

        return checked

    return decorate


dygraph_only = _only_in(True, "dygraph")
static_only = dygraph_not_support = _only_in(False, "static")

__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)
