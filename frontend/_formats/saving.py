"""`save_inference_model`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._formats.files import params, pir
from oarlock._formats.loading import check_options, model_paths
from oarlock._static.graph import Node, steps_behind
from oarlock._static.inference_forms import inference_twins
from oarlock._static.plan import EFFECTS, RANDOM_STATE
from oarlock._static.program import Program, default_main_program
from oarlock._static.scope import Scope, global_scope
from oarlock.runtime.files import staged

CALLS_PYTHON = "the fetches depend on py_func, or on a branch or a loop with Print or Assert in it"
_CALLEE = "save_inference_model"
# These choose among details of the `.pdmodel` format.
_WITHOUT_EFFECT = {"clip_extra", "legacy_format"}


def save_inference_model(
    path_prefix: Any, feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any
) -> None:
    """Saves what computes `fetch_vars` from `feed_vars`, as `.json` and `.pdiparams` files.

    `program` is the default main Program unless given. Parameters come from the global scope.
    """
    check_options(_CALLEE, executor, kwargs, {"program", *_WITHOUT_EFFECT})
    paths = model_paths(path_prefix, _CALLEE)
    program = kwargs.get("program") or default_main_program()
    if not isinstance(program, Program):
        raise error(TypeError, _CALLEE, f"expected a Program, but got {type(program).__name__}")
    save_model(program, feed_vars, fetch_vars, paths, _CALLEE)


def save_model(
    program: Program,
    feed_vars: Any,
    fetch_vars: Any,
    paths: tuple[Path, Path],
    callee: str,
    trainable: bool = False,
) -> None:
    ops = model_ops(program, feed_vars, fetch_vars, callee, trainable)
    (program_path, params_path), arrays = paths, parameters_of(ops, callee)
    try:
        _replace_files(program_path, pir.to_bytes(ops), params_path, arrays)
    except OSError as problem:
        raise error(type(problem), callee, f"cannot save {program_path}: {problem}") from None


def parameters_of(ops: Sequence[pir.Op], callee: str) -> dict[str, np.ndarray]:
    arrays = {}
    for op in (op for op in ops if op.name == pir.PARAMETER):
        name, (type,) = op.attributes["name"].value, op.results.values()
        arrays[name] = parameter_value(global_scope(), name, type, callee)
    return arrays


def model_ops(
    program: Program, feed_vars: Any, fetch_vars: Any, callee: str, trainable: bool = False
) -> list[pir.Op]:
    """A `trainable` model keeps its feeds that no fetch depends on, and where gradients stop."""
    from oarlock._formats.writing.writer import write  # xDSL is slow to import

    feeds, fetches = (_nodes(program, x, callee) for x in (feed_vars, fetch_vars))
    twins = inference_twins([*fetches, *program._updates.values()])  # it is saved as for a test
    feeds, fetches = ([twins.get(x, x) for x in nodes] for nodes in (feeds, fetches))
    updates = {state: twins.get(value, value) for state, value in program._updates.items()}
    untrained = {
        x: state for state, value in updates.items() for x in value.versions() if x.trained
    }
    used = _used(feeds, fetches, untrained, callee)
    if EFFECTS in used:
        raise error(NotImplementedError, callee, CALLS_PYTHON)
    if not trainable and (idle := [node.name for node in feeds if node not in used]):
        raise error(ValueError, callee, f"no fetch depends on {idle}; leave it out of feed_vars")
    for state, value in updates.items():
        if (
            value is not state
            and value in used
            and value not in untrained
            and state is not RANDOM_STATE
        ):
            text = f"the fetches depend on a write to {state.name!r}, which cannot be saved"
            raise error(NotImplementedError, callee, text)
    return write(feeds, fetches, untrained, trainable)


def _nodes(program: Program, variables: Any, callee: str) -> list[Node]:
    listed = variables if isinstance(variables, list | tuple) else [variables]
    return [program._read(variable, callee) for variable in listed]


def check_ends(feed_names: Sequence[str], fetches: Sequence[Node], callee: str) -> None:
    if not fetches:
        raise error(ValueError, callee, "fetch_vars is empty")
    if repeated := sorted({name for name in feed_names if feed_names.count(name) > 1}):
        raise error(ValueError, callee, f"feed_vars has {repeated} more than once")


def _used(
    feeds: Sequence[Node], fetches: Sequence[Node], untrained: Mapping[Node, Node], callee: str
) -> set[Node]:
    """The nodes that the fetches depend on, among which may be no other feeds."""
    check_ends([node.name for node in feeds], fetches, callee)
    steps = steps_behind(fetches, [*feeds, *untrained])
    used = {*fetches, *(node for step in steps for node in step.operands)}
    if missing := sorted(x.name for x in used if x.kind == "feed" and x not in feeds):
        raise error(ValueError, callee, f"the fetches need {missing}, which feed_vars lacks")
    return used


def parameter_value(scope: Scope, name: str, type: pir.Type, callee: str) -> np.ndarray:
    array = scope._value(name, callee)
    if (array.dtype, array.shape) != (type.dtype.storage, type.shape):
        text = f"{name!r} must be {type}, but the scope has {array.dtype}{list(array.shape)}"
        raise error(ValueError, callee, text)
    return np.asarray(array)


def _replace_files(
    program_path: Path, program: bytes, params_path: Path, arrays: Mapping[str, np.ndarray]
) -> None:
    """Both files are written in full before either takes the place of an old one."""
    for path in (program_path, params_path):
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder")
    with ExitStack() as drafts:
        drafts.enter_context(staged(program_path, [program]))
        if arrays:
            drafts.enter_context(staged(params_path, params.chunks(arrays)))
    if not arrays:  # those of an earlier model would not match
        params_path.unlink(missing_ok=True)
