"""Tells the user where a function could not be compiled whole."""

from __future__ import annotations

import sys
import warnings
from types import FrameType
from typing import Any

from oarlock._core.lines import Line, is_ours, user_line
from oarlock._jit.pending import Uncapturable
from oarlock.dialects.errors import user_error

# Paddle's own `full_graph` takes these, so scripts that ask for it may have them.
_TOLERATED = {"__index__", "__repr__", "__format__"}
_CAUSES = {"__bool__": "its truth", "__repr__": "printing it", "_array": "NumPy"}
_METHODS = {"oarlock._eager.tensor", "oarlock._eager.exchange"}  # the modules that define them


class Breaks:
    def __init__(self, full_graph: bool) -> None:
        self.full_graph = full_graph
        self._warned: set[Line] = set()

    def report(self, what: str, tolerated: bool = False, line: Line | None = None) -> None:
        """Warns once for each line, or raises."""
        line = line or user_line()
        if self.full_graph and not tolerated:
            text = f"{what}, which full_graph=True forbids"
            raise user_error(NotImplementedError, str(line), "to_static", text)
        if line not in self._warned:
            self._warned.add(line)
            text = f"{line}: to_static: {what}, so the function is compiled in pieces"
            warnings.warn_explicit(text, UserWarning, line.file, line.number)

    def reading(self, x: Any, in_region: bool) -> None:
        """A method of the tensor is about to give its elements to Python."""
        frame: FrameType = sys._getframe(2)
        method = ""
        while frame.f_globals.get("__name__") in _METHODS and frame.f_back is not None:
            method, frame = frame.f_code.co_name, frame.f_back
        if is_ours(frame):  # such as a size that is given as a tensor
            return
        what = f"{_CAUSES.get(method, method.strip('_') + '()')} needs the elements of a tensor"
        if in_region:
            raise Uncapturable(what, method in _TOLERATED)
        self.report(what, method in _TOLERATED or x._is_number)
