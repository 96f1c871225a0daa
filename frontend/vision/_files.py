"""Files as Tensors. Both functions run on the host, so neither can be part of a Program."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._eager.tensor import Tensor
from oarlock._formats.locating import as_path, at_home
from oarlock._ops.creation import to_tensor
from oarlock.vision.image import _decoded

_MODES = {"unchanged": None, "gray": "L", "rgb": "RGB"}


def _require_dygraph(callee: str) -> None:
    if not process.dynamic:
        raise error(NotImplementedError, callee, "this runs in dygraph only; feed its result")


def read_file(filename: Any, name: str | None = None) -> Any:
    """The file's bytes, as a vector of uint8."""
    _require_dygraph("read_file")
    return to_tensor(np.fromfile(at_home(as_path(filename, "read_file")), np.uint8))


def decode_jpeg(x: Any, mode: str = "unchanged", name: str | None = None) -> Any:
    """The image in a vector of bytes, as uint8 of [channel, row, column]."""
    _require_dygraph(callee := "decode_jpeg")
    if mode not in _MODES:
        raise error(ValueError, callee, f"mode must be one of {list(_MODES)}, but is {mode!r}")
    if not isinstance(x, Tensor) or x.ndim != 1 or x.dtype.label != "uint8":
        raise error(ValueError, callee, "expected a vector of uint8, as from read_file")
    image = _decoded(io.BytesIO(x.numpy().tobytes()), "the data", callee)
    image = image.convert(_MODES[mode] or ("L" if image.mode == "L" else "RGB"))
    return to_tensor(np.atleast_3d(np.asarray(image)).transpose(2, 0, 1), place=x.place)
