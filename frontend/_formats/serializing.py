"""The two files of an inference model, as bytes in memory."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

from oarlock._core.lines import error
from oarlock._formats import opening
from oarlock._formats.files import params, pir
from oarlock._formats.loading import check_options
from oarlock._formats.locating import as_path
from oarlock._formats.reading.programs import read
from oarlock._formats.saving import model_ops, parameters_of
from oarlock._static import stored
from oarlock._static.executor import Executor
from oarlock._static.graph import steps_behind
from oarlock._static.program import Program, default_main_program
from oarlock._static.scope import global_scope
from oarlock.runtime.files import write_atomically


def _require(value: Any, kind: type, callee: str) -> Any:
    if not isinstance(value, kind):
        text = f"expected {kind.__name__}, but got {type(value).__name__}"
        raise error(ValueError if kind is bytes else TypeError, callee, text)
    return value


def _ops(feed_vars: Any, fetch_vars: Any, callee: str, options: dict[str, Any]) -> list[pir.Op]:
    program = _require(options.get("program") or default_main_program(), Program, callee)
    return model_ops(program, feed_vars, fetch_vars, callee)


def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> Program:
    """A clone for testing, with only what the fetches need unless `skip_prune_program` is set."""
    callee = "normalize_program"
    check_options(callee, Executor("cpu"), kwargs, {"skip_prune_program"})
    clone = _require(program, Program, callee).clone(for_test=True)
    listed = (x if isinstance(x, list | tuple) else [x] for x in (feed_vars, fetch_vars))
    ends = [clone._read(x, callee) for variables in listed for x in variables]
    if not kwargs.get("skip_prune_program"):
        used = {*ends, *(x for step in steps_behind(ends) for x in (*step.operands, *step.results))}
        clone._nodes = {x: None for x in clone._nodes if x in used}
        clone._updates = {state: x for state, x in clone._updates.items() if x in used}
        clone._parameters = {k: x for k, x in clone._parameters.items() if x._node in used}
    return clone


def serialize_program(feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` writes to its `.json` file."""
    check_options("serialize_program", Executor("cpu"), kwargs, {"program", "legacy_format"})
    return pir.to_bytes(_ops(feed_vars, fetch_vars, "serialize_program", kwargs))


def serialize_persistables(feed_vars: Any, fetch_vars: Any, executor: Any, **kwargs: Any) -> bytes:
    """What `save_inference_model` writes to its `.pdiparams` file."""
    check_options("serialize_persistables", executor, kwargs, {"program"})
    ops = _ops(feed_vars, fetch_vars, "serialize_persistables", kwargs)
    return b"".join(params.chunks(parameters_of(ops, "serialize_persistables")))


def deserialize_program(data: bytes) -> Program:
    """From the contents of a `.json` or a `.pdmodel` file."""
    callee = "deserialize_program"
    _require(data, bytes, callee)
    with opening.blaming("the data", callee):
        return read(data, "").program


def deserialize_persistables(program: Program, data: bytes, executor: Any) -> None:
    """Sets the Program's parameters, in the global scope, from the contents of their file."""
    callee = "deserialize_persistables"
    check_options(callee, executor, {}, set())
    nodes = stored.states_of(_require(program, Program, callee))
    file = BytesIO(_require(data, bytes, callee))
    with opening.blaming("the data", callee):
        arrays = params.read(file, {x.name: pir.Type(x.dtype, x.shape) for x in nodes})
    for name, array in arrays.items():
        global_scope().var(name)._array = array


def save_to_file(path: Any, content: bytes) -> None:
    """Writes the bytes, atomically."""
    write_atomically(
        Path(as_path(path, "save_to_file")), [_require(content, bytes, "save_to_file")]
    )


def load_from_file(path: Any) -> bytes:
    """The bytes of a file."""
    return Path(as_path(path, "load_from_file")).read_bytes()
