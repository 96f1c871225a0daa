"""`paddle.jit`."""

from oarlock._jit.loading import TranslatedLayer, load
from oarlock._jit.saving import save
from oarlock._jit.static_function import (
    enable_to_static,
    ignore_module,
    not_to_static,
    set_code_level,
    set_verbosity,
    to_static,
)
from oarlock._lazy import on_demand as _on_demand

__all__ = [
    "TranslatedLayer", "enable_to_static", "ignore_module", "load", "not_to_static", "save",
    "set_code_level", "set_verbosity", "to_static",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
