"""Finds a saved model's files from a path as people give it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from oarlock._core.lines import error
from oarlock.runtime.files import is_lfs_pointer

_PROGRAMS = (".json", ".pdmodel")  # of a model that is there in both formats, the first is taken
_PARAMS = (".pdiparams", ".pdiparams.info")
_HEAD = 1 << 12  # bytes, in which a file says what it is


class Files(NamedTuple):
    program: Path
    params: Path  # a model without parameters has no such file


def as_path(path: object, callee: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise error(ValueError, callee, f"expected a path, but got {type(path).__name__}")
    return os.fsdecode(path)


def as_prefix(path: object, callee: str) -> str:
    prefix = as_path(path, callee)
    if not os.path.basename(prefix):
        text = f"the prefix {prefix!r} must end in a name for the files, as 'folder/model' does"
        raise error(ValueError, callee, text)
    return prefix


def at_home(given: str) -> str:
    """No shell has expanded a `~` that comes from a script or from its settings."""
    return given if os.path.lexists(given.partition(os.sep)[0]) else os.path.expanduser(given)


def locate(path: object, callee: str) -> Files:
    """Takes the files' common prefix, either file, or a folder that holds one model."""
    given = at_home(as_path(path, callee))
    try:
        program = _with_prefix(given) or _from_entry(given)
    except OSError as problem:
        text = f"cannot read {problem.filename}: {problem.strerror}"
        raise error(ValueError, callee, text) from None
    except ValueError as problem:
        raise error(ValueError, callee, str(problem)) from None
    return Files(program, program.with_suffix(".pdiparams"))


def is_program(file: Path) -> bool:
    """And not other JSON, such as `model.config.json`, or the hidden twin that macOS adds."""
    if file.name.startswith("._") or not file.is_file():
        return False
    if file.suffix != ".json":
        return True
    with file.open("rb") as opened:
        head = opened.read(_HEAD)
    return b'"base_code"' in head or is_lfs_pointer(head)


def _with_prefix(prefix: str) -> Path | None:
    """A file that seems damaged is still found, so that its reader can say what is wrong."""
    files = [file for suffix in _PROGRAMS if (file := Path(prefix + suffix)).is_file()]
    return next(filter(is_program, files), files[0] if files else None)


def _from_entry(given: str) -> Path:
    path = Path(given)
    if not given:
        raise ValueError("the model's path is empty")
    if path.is_dir():
        return _in_folder(path)
    prefix = next((given.removesuffix(x) for x in _PARAMS if given.endswith(x)), None)
    if prefix is not None and (program := _with_prefix(prefix)):
        return program
    if prefix is None and path.exists() and path.suffix != ".pdparams":
        return path
    raise ValueError(f"cannot find the model: {_absence(prefix or given)}")


def _in_folder(folder: Path) -> Path:
    if len(found := _models_in(folder)) == 1:
        return found[0]
    if found:
        raise ValueError(f"{folder} could mean {' or '.join(map(str, found))}; name one of them")
    entries = sorted(folder.iterdir())
    text = f"the folder {folder} holds no saved model"
    if inner := [x for x in entries if os.access(x, os.R_OK) and x.is_dir() and _models_in(x)]:
        raise ValueError(f"{text}; did you mean {' or '.join(map(str, inner))}?")
    if weights := [x for x in entries if x.suffix in (".pdiparams", ".pdparams")]:
        raise ValueError(f"{text}: {_absence(str(weights[0].with_suffix('')))}")
    raise ValueError(f"{text}: it has no .json or .pdmodel program")


def _models_in(folder: Path) -> list[Path]:
    prefixes = {
        str(file.with_suffix(""))
        for file in folder.iterdir()
        if file.suffix in _PROGRAMS and not file.name.startswith("._")
        if is_program(file) or file.with_suffix(".pdiparams").exists()
    }
    return sorted(filter(None, map(_with_prefix, prefixes)))


def _absence(given: str) -> str:
    path = Path(given)
    if given.endswith(os.sep):
        return f"there is no folder {given}"
    if path.suffix in _PROGRAMS:
        other = _with_prefix(given.removesuffix(path.suffix))
        return f"there is no file {given}" + (f", but there is {other}" if other else "")
    if (checkpoint := Path(given.removesuffix(".pdparams") + ".pdparams")).is_file():
        return f"{checkpoint} is a checkpoint, which has no program; export one with jit.save"
    return f"there is no file {given}.json or {given}.pdmodel"
