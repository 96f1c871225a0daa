"""Checkpoints of a Program: `PREFIX.pdparams` and `PREFIX.pdopt`, keyed by variables' names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._formats.checkpoints import load_file, save_files
from oarlock._formats.locating import as_prefix
from oarlock._static import stored
from oarlock._static.program import Program

_ENDINGS = {"param": ".pdparams", "opt": ".pdopt"}


def without_ending(path: Any, callee: str) -> str:
    stem, ending = os.path.splitext(prefix := as_prefix(path, callee))
    return stem if ending in _ENDINGS.values() else prefix


def _checked(program: Any, callee: str) -> Program:
    if not isinstance(program, Program):
        raise error(TypeError, callee, f"expected a Program, but got {type(program).__name__}")
    return program


def save(program: Program, model_path: Any, protocol: int = 4, **configs: Any) -> None:
    """Saves the parameters and the optimizer's state, but not the Program itself."""
    protocol = configs.pop("pickle_protocol", protocol)
    if configs:
        raise error(ValueError, "save", f"there are no options {sorted(configs)}")
    prefix, program = as_prefix(model_path, "save"), _checked(program, "save")
    files = {
        prefix + ending: {x.name: stored.value_of(x, "save") for x in stored.states_of(program, k)}
        for k, ending in _ENDINGS.items()
    }
    save_files(files, "save", protocol)


def _read(model_path: Any, callee: str) -> dict[str, np.ndarray]:
    prefix = without_ending(model_path, callee)
    paths = [f"{prefix}.pdparams", *filter(os.path.exists, [f"{prefix}.pdopt"])]
    state = {}
    for path in paths:
        if not isinstance(part := load_file(path, callee), dict):
            raise error(ValueError, callee, f"{path} holds no dictionary of variables")
        state.update(part)
    return state


def _names(variables: Sequence[Any]) -> set[str]:
    return {x if isinstance(x, str) else x.name for x in variables}


def load(
    program: Program, model_path: Any, executor: Any = None, var_list: Sequence[Any] | None = None
) -> None:
    """Sets all of the Program's state, or that in `var_list`. If any is missing, none changes."""
    nodes, state = stored.states_of(_checked(program, "load")), _read(model_path, "load")
    if var_list is not None:
        wanted = _names(var_list)
        nodes = [x for x in nodes if x.name in wanted]
    keys = stored.keys_for(nodes, state)
    if missing := [x.name for x in nodes if x not in keys and x.outside is None]:
        text = f"{model_path} lacks {missing[:8]}; to load a part, use var_list"
        raise error(ValueError, "load", text)
    stored.restore(keys, state, "load")


def load_program_state(
    model_path: Any, var_list: Sequence[Any] | None = None
) -> dict[str, np.ndarray]:
    state = _read(model_path, "load_program_state")
    wanted = state.keys() if var_list is None else _names(var_list)
    return {name: array for name, array in state.items() if name in wanted}


def set_program_state(program: Program, state_dict: dict[str, Any]) -> None:
    _checked(program, "set_program_state").set_state_dict(state_dict)
