"""The debug log. Each level of `OARLOCK_DEBUG` adds one kind of line, on standard error."""

from __future__ import annotations

import logging
import os

COMPILES, RUNS, FUSION, IR, LLVM = (logging.DEBUG - level for level in range(1, 6))

log = logging.getLogger("oarlock")


def whole_number(variable: str, default: int, least: int, most: int) -> int:
    """A setting from the environment."""
    text = os.environ.get(variable, "").strip()
    if text and not (text.isdecimal() and least <= int(text) <= most):
        raise ValueError(f"{variable} must be a number from {least} to {most}, but is {text!r}")
    return int(text) if text else default


# The level is always set: a script that turns on all logging has not asked for this log.
log.setLevel(logging.DEBUG - whole_number("OARLOCK_DEBUG", 0, 0, 5))
_handler = logging.StreamHandler()
_handler.setFormatter(logging.Formatter("oarlock: %(message)s"))
log.addHandler(_handler)
log.propagate = False
