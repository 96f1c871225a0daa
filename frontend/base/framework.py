"""`paddle.base.framework`."""

from oarlock._core.state import in_dynamic_mode as in_dygraph_mode
from oarlock.static import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)

__all__ = [
    "Program", "Variable", "default_main_program", "default_startup_program", "in_dygraph_mode",
    "program_guard",
]  # fmt: skip
