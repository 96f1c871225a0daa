"""Loads a saved model from its files, and `load_inference_model`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oarlock._core.lines import error
from oarlock._formats import params
from oarlock._formats.model import Model
from oarlock._formats.programs import read
from oarlock._static.executor import Executor
from oarlock._static.scope import Scope, global_scope


def as_path(path: Any, callee: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise error(ValueError, callee, f"expected a path, but got {type(path).__name__}")
    return os.fsdecode(path)


def model_paths(path_prefix: Any, callee: str) -> tuple[Path, Path]:
    """The program's file and the parameters'."""
    prefix = as_path(path_prefix, callee)
    if not os.path.basename(prefix):
        text = f"the prefix {prefix!r} must end in a name for the files, as 'folder/model' does"
        raise error(ValueError, callee, text)
    return Path(f"{prefix}.json"), Path(f"{prefix}.pdiparams")


def named_paths(path: Any, options: Mapping[str, Any], callee: str) -> tuple[Path, Path]:
    """With `model_filename` or `params_filename`, the path is the folder that holds those."""
    if not any(options.values()):
        return model_paths(path, callee)
    folder = Path(as_path(path, callee))
    program_path = folder / as_path(options.get("model_filename"), callee)
    if not program_path.is_file():
        program_path, _ = model_paths(program_path, callee)
    named = options.get("params_filename")
    return program_path, folder / named if named else program_path.with_suffix(".pdiparams")


def check_options(callee: str, executor: Any, options: Mapping[str, Any], known: Set[str]) -> None:
    if not isinstance(executor, Executor):
        raise error(TypeError, callee, f"expected an Executor, but got {type(executor).__name__}")
    for name in sorted(options.keys() - known):
        raise error(ValueError, callee, f"the option {name!r} is not one of {sorted(known)}")


@contextmanager
def _blaming(path: Path, callee: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise error(ValueError, callee, f"cannot read {path}: {problem.strerror}") from None
    except (NotImplementedError, ValueError) as problem:
        kind = ValueError if isinstance(problem, ValueError) else NotImplementedError
        raise error(kind, callee, f"cannot load {path}: {problem}") from None


def load(program_path: Path, params_path: Path | None, scope: Scope, callee: str) -> Model:
    """Puts the parameters in `scope`, which a failure leaves as it was."""
    with _blaming(program_path, callee):
        legacy = program_path.suffix == ".json" and not program_path.exists()
        found = program_path.with_suffix(".pdmodel")
        program_path = found if legacy and found.exists() else program_path
    with _blaming(program_path, callee):
        model = read(program_path.read_bytes(), program_path.suffix)
        if model.parameters and params_path is None:
            raise ValueError("it has parameters, but no .pdiparams file was given")
    if model.parameters and params_path is not None:
        with _blaming(params_path, callee), params_path.open("rb") as file:
            for name, array in params.read(file, model.parameters).items():
                scope.var(name)._array = array
    return model


def load_inference_model(path_prefix: Any, executor: Any, **kwargs: Any) -> list[Any]:
    """Gives the Program, the names of its feeds and the Variables to fetch.

    The parameters go into the global scope. With `model_filename` or `params_filename`, the prefix
    is the folder that holds those files.
    """
    callee = "load_inference_model"
    check_options(callee, executor, kwargs, {"model_filename", "params_filename"})
    if path_prefix is None:
        raise error(NotImplementedError, callee, "loading from memory is not supported")
    model = load(*named_paths(path_prefix, kwargs, callee), global_scope(), callee)
    return [model.program, list(model.feeds), [variable for _, variable in model.fetches]]
