"""Finds the user's line, for errors and for the IR."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import NamedTuple

from oarlock.dialects.errors import user_error

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def is_ours(frame: FrameType) -> bool:
    if frame.f_code.co_filename.startswith(_OUR_FOLDER):
        return True
    return frame.f_globals.get("__name__", "").startswith("oarlock.")


def user_line() -> Line:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not is_ours(frame) and frame.f_globals.get("__name__") != "contextlib":
            return Line(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Line("<unknown>", 0)


def error(kind: type[Exception], callee: str, text: str) -> Exception:
    return user_error(kind, str(user_line()), callee, text)
