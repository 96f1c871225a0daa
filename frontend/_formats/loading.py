"""Loads a saved model from its files, and `load_inference_model`."""

from __future__ import annotations

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from oarlock._core.lines import error
from oarlock._formats import opening
from oarlock._formats.locating import as_path, as_prefix, at_home, locate
from oarlock._formats.reading.model import Model
from oarlock._formats.reading.programs import read
from oarlock._static.executor import Executor
from oarlock._static.scope import Scope, global_scope


def model_paths(path_prefix: Any, callee: str) -> tuple[Path, Path]:
    """Where the program and the parameters are saved."""
    prefix = as_prefix(path_prefix, callee)
    return Path(f"{prefix}.json"), Path(f"{prefix}.pdiparams")


def named_paths(path: Any, options: Mapping[str, Any], callee: str) -> tuple[Path, Path]:
    """With `model_filename` or `params_filename`, the path is the folder that holds those."""
    if not any(options.values()):
        return locate(path, callee)
    folder, program = at_home(as_path(path, callee)), options.get("model_filename")
    file = Path(folder, as_path(program or "", callee))
    program_path = file if file.is_file() else locate(file, callee).program
    named = options.get("params_filename")
    return program_path, Path(folder, named) if named else program_path.with_suffix(".pdiparams")


def check_options(callee: str, executor: Any, options: Mapping[str, Any], known: Set[str]) -> None:
    if not isinstance(executor, Executor):
        raise error(TypeError, callee, f"expected an Executor, but got {type(executor).__name__}")
    for name in sorted(options.keys() - known):
        raise error(ValueError, callee, f"the option {name!r} is not one of {sorted(known)}")


def load(program_path: Path, params_path: Path, scope: Scope, callee: str) -> Model:
    """Puts the parameters in `scope`, which a failure leaves as it was."""
    data = opening.read_program(program_path, callee)
    with opening.blaming(program_path, callee):
        model = read(data, program_path.suffix)
    for name, array in opening.read_parameters(params_path, model.parameters, callee).items():
        scope.var(name)._array = array
    return model


def load_inference_model(path_prefix: Any, executor: Any, **kwargs: Any) -> list[Any]:
    """Gives the Program, the names of its feeds and the Variables to fetch.

    The parameters go into the global scope. The path is a prefix, either file or a folder. With
    `model_filename` or `params_filename`, it is the folder that holds those files.
    """
    callee = "load_inference_model"
    check_options(callee, executor, kwargs, {"model_filename", "params_filename"})
    if path_prefix is None:
        raise error(NotImplementedError, callee, "loading from memory is not supported")
    model = load(*named_paths(path_prefix, kwargs, callee), global_scope(), callee)
    return [model.program, list(model.feeds), [variable for _, variable in model.fetches]]
