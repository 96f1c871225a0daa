"""`paddle.save` and `paddle.load`.

A state dict is stored as arrays, with a table of their names. Anywhere else, a tensor is stored as
a pair of its name and its array.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._eager.tensor import Tensor
from oarlock._formats.files import pickles
from oarlock._formats.locating import as_path
from oarlock._ops.creation import from_array
from oarlock._static.program import Variable
from oarlock._static.scope import DenseTensor, holding
from oarlock._static.stored import value_of
from oarlock.dialects.dtypes import BY_STORAGE
from oarlock.runtime.files import staged

_NAMES = "StructuredToParameterName@@"
_PIECES = "UnpackBigParamInfor@@"  # under protocols 2 and 3, Paddle cuts up what passes 1 GiB
_TENSORS = (Tensor, Variable, DenseTensor)
_OTHER_FORMATS = ("use_binary_format", "safetensors", "model_filename", "params_filename")


def _options(callee: str, given: Mapping[str, Any], *known: str) -> None:
    for name, value in given.items():
        if name in _OTHER_FORMATS and value:
            raise error(NotImplementedError, callee, f"{name} is not supported")
        if name not in (*known, *_OTHER_FORMATS):
            raise error(ValueError, callee, f"the option {name!r} is not one of {list(known)}")


def _array(tensor: Any) -> np.ndarray:
    if isinstance(tensor, Variable):
        return value_of(tensor._node, "save")
    return tensor._on_host() if isinstance(tensor, Tensor) else np.asarray(tensor)


def _holds(value: Any, test: Callable[[Any], bool]) -> bool:
    answers = set()

    def ask(x: Any) -> Any:
        answers.add(test(x))
        return NotImplemented

    pickles.mapped(value, ask)
    return True in answers


def _is_state_dict(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(x, _TENSORS)
        or (isinstance(x, dict) and not _holds(x, lambda item: isinstance(item, _TENSORS)))
        for x in value.values()
    )


def _stored(value: Any) -> Any:
    def pair(x: Any) -> Any:
        if isinstance(x, DenseTensor):
            return _array(x)
        return (x.name, _array(x)) if isinstance(x, Tensor | Variable) else NotImplemented

    if not _is_state_dict(value):
        return pickles.mapped(value, pair)
    arrays = {key: _array(x) if isinstance(x, _TENSORS) else x for key, x in value.items()}
    names = {key: x.name for key, x in value.items() if isinstance(x, Tensor | Variable)}
    return arrays | {_NAMES: names} if names else arrays


def _chunks(value: Any, protocol: int, callee: str) -> list[bytes]:
    if type(protocol) is not int or not 2 <= protocol <= 4:
        raise error(ValueError, callee, f"the protocol must be 2, 3 or 4, but is {protocol!r}")
    try:
        return pickles.chunks(_stored(value), protocol)
    except pickles.Refused as name:
        text = f"a checkpoint holds data only, and not {name}; of a layer, save its state_dict()"
        raise error(ValueError, callee, text) from None
    except RecursionError:
        raise error(ValueError, callee, "it contains itself, or is nested too deeply") from None


def save_files(values: Mapping[str, Any], callee: str, protocol: int = 4) -> None:
    """By path. All files are written in full before any takes the place of an old one."""
    try:
        with ExitStack() as drafts:
            for path, value in values.items():
                # A link keeps leading to the checkpoint.
                target = Path(os.path.realpath(path))
                if not os.path.basename(path) or (target.exists() and not target.is_file()):
                    raise error(ValueError, callee, f"{path!r} is not the path of a plain file")
                drafts.enter_context(staged(target, _chunks(value, protocol, callee)))
    except OSError as problem:
        text = str(error(OSError, callee, f"cannot save {', '.join(values)}: {problem.strerror}"))
        raise OSError(problem.errno, text) from None


def save(obj: Any, path: Any, protocol: int = 4, **configs: Any) -> None:
    """Saves tensors, alone or in containers. A failure leaves the old file as it was."""
    _options("save", configs, "pickle_protocol")
    protocol = configs.get("pickle_protocol") or protocol
    if hasattr(path, "write"):
        for chunk in _chunks(obj, protocol, "save"):
            path.write(chunk)
    else:
        save_files({as_path(path, "save"): obj}, "save", protocol)


def _joined(value: Any) -> Any:
    for key, cut in (value.pop(_PIECES, {}) if isinstance(value, dict) else {}).items():
        value[key] = np.concatenate(list(map(value.pop, cut["slices"]))).reshape(cut["OriginShape"])
    return value


def _read(file: BinaryIO, label: str, callee: str) -> Any:
    try:
        return _joined(pickles.read(file))
    except pickles.Refused as name:
        text = f"{label} asks for {name}, which is refused: a checkpoint holds data only"
    except Exception as problem:  # the unpickler documents no limit on what damage makes it raise
        text = f"{label} is damaged, or is not a checkpoint ({type(problem).__name__}: {problem})"
    raise error(ValueError, callee, text)


def _is_pair(x: Any) -> bool:
    return type(x) is tuple and list(map(type, x)) == [str, np.ndarray]


def _tensor(array: np.ndarray, name: str | None, as_numpy: bool) -> Any:
    if as_numpy or array.dtype.newbyteorder("=") not in BY_STORAGE:
        return array.copy()
    if not process.dynamic:
        return holding(own_array(array, None, "load"))
    tensor = from_array(own_array(array, None, "load"))
    tensor.name = name
    return tensor


def load_file(path: Any, callee: str, as_numpy: bool = True, keep_names: bool = False) -> Any:
    if hasattr(path, "read"):
        value = _read(path, "the file", callee)
    else:
        try:
            with open(as_path(path, callee), "rb") as file:
                value = _read(file, str(path), callee)
        except OSError as problem:
            raise error(ValueError, callee, f"cannot read {path}: {problem.strerror}") from None
    if isinstance(value, dict) and isinstance(value.get(_NAMES), dict):
        names = value[_NAMES] if keep_names else value.pop(_NAMES)
        value = {key: (names[key], x) if key in names else x for key, x in value.items()}
    # As in Paddle, bare arrays become tensors only in a file that names none.
    bare_as_numpy = as_numpy or _holds(value, _is_pair)

    def restored(x: Any) -> Any:
        if _is_pair(x):
            return _tensor(x[1], x[0], as_numpy)
        return _tensor(x, None, bare_as_numpy) if isinstance(x, np.ndarray) else NotImplemented

    return pickles.mapped(value, restored)


def load(path: Any, **configs: Any) -> Any:
    """Loads what `save` wrote, here or in Paddle. It runs no code from the file."""
    _options("load", configs, "return_numpy", "keep_name_table")
    as_numpy, keep_names = configs.get("return_numpy", False), configs.get("keep_name_table", False)
    return load_file(path, "load", as_numpy, keep_names)
