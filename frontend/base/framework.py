"""`paddle.base.framework`."""

from oarlock._core.places import cpu_places, cuda_places
from oarlock._core.state import in_dynamic_mode as in_dygraph_mode
from oarlock._core.state import in_pir_mode, name_scope
from oarlock.static import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)

__all__ = [
    "Program", "Variable", "cpu_places", "cuda_places", "default_main_program",
    "default_startup_program", "in_dygraph_mode", "in_pir_mode", "name_scope", "program_guard",
]  # fmt: skip
