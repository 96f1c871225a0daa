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

__all__ = [
    "TranslatedLayer", "enable_to_static", "ignore_module", "load", "not_to_static", "save",
    "set_code_level", "set_verbosity", "to_static",
]  # fmt: skip
