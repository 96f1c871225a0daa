"""`compile_artifact`: from a Program to an `.oar` file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import TABLE
from oarlock._formats.files.pir import Type
from oarlock._formats.locating import as_path
from oarlock._formats.saving import CALLS_PYTHON, check_ends, parameter_value
from oarlock._static.graph import Node, steps_behind
from oarlock._static.plan import EFFECTS, RANDOM_STATE, Plan
from oarlock._static.program import Program, default_main_program
from oarlock._static.scope import Scope, global_scope
from oarlock.compiler.targets import Choice, choose
from oarlock.runtime import oar

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_CALLEE = "compile_artifact"


def compile_artifact(
    path: Any,
    feed_vars: Any,
    fetch_vars: Any,
    *,
    program: Program | None = None,
    targets: str | Iterable[str] = "host",
    scope: Scope | None = None,
) -> None:
    """Compiles what computes `fetch_vars` from `feed_vars` into a file for `oarlock.runtime.load`.

    The parameters are stored as `scope` holds them now, and training is left out. The default
    main Program and the global scope are used unless others are given.
    """
    program = default_main_program() if program is None else program
    scope = global_scope() if scope is None else scope
    for given, kind in ((program, Program), (scope, Scope)):
        if not isinstance(given, kind):
            text = f"expected a {kind.__name__}, but got {type(given).__name__}"
            raise error(TypeError, _CALLEE, text)
    feeds = [(x, program._read(x, _CALLEE)) for x in _listed(feed_vars)]
    fetches = [(x, program._read(x, _CALLEE)) for x in _listed(fetch_vars)]
    write_artifact(
        destination(path),
        [(variable.name, node) for variable, node in feeds],
        [(variable.name, node) for variable, node in fetches],
        program,
        chosen(targets),
        scope,
    )


def _listed(variables: Any) -> Sequence[Any]:
    return variables if isinstance(variables, list | tuple) else [variables]


def destination(path: Any) -> Path:
    text = as_path(path, _CALLEE)
    if text.endswith("/") or (Path(text).exists() and not Path(text).is_file()):
        raise error(ValueError, _CALLEE, f"cannot write {text!r}: it is a folder or a device")
    return Path(text)


def chosen(targets: Any) -> list[Choice]:
    listed = isinstance(targets, Iterable) and not isinstance(targets, str)
    names = list(targets) if listed else [targets]
    if not all(isinstance(name, str) for name in names):
        raise error(TypeError, _CALLEE, f"targets must be names, but are {targets!r}")
    try:
        return choose(names)
    except ValueError as problem:
        raise error(ValueError, _CALLEE, str(problem)) from None


def write_artifact(
    path: Path,
    feeds: Sequence[tuple[str, Node]],
    fetches: Sequence[tuple[str, Node]],
    program: Program,
    targets: Sequence[Choice],
    scope: Scope,
) -> None:
    from oarlock.compiler.ahead import compile_ahead  # xDSL is slow to import

    plan = _plan(feeds, [node for _, node in fetches], program)
    names = [name for name, _ in feeds]
    stored = [node for node in (*plan.states, *plan.constants) if node is not RANDOM_STATE]
    weights = {node: _value(node, scope) for node in stored}
    sources = {node: ("feed", names.index(node.name)) for node in plan.feeds}
    sources |= {node: ("weight", k) for k, node in enumerate(stored)}
    builds = compile_ahead(lambda: _record(plan, weights), TABLE, targets)
    for variant in (variant for build in builds for variant in build.variants):
        for check in variant.signature.checks:
            # The user's line stays out of the file, so the function's name has to locate it.
            check["message"] = f"{plan.step_at(check['call']).name}: {check['message']}"
        for call in variant.signature.host_calls:
            call["prefix"] = f"{plan.step_at(call['call']).name}: "
    contents = oar.Contents(
        f"oarlock {import_module('oarlock')._RELEASE}",
        [_tensor(*feed) for feed in feeds],
        [_tensor(*fetch) for fetch in fetches],
        [(_tensor(node.name, node), array) for node, array in weights.items()],
        [("random", 0) if node is RANDOM_STATE else sources[node] for node in plan.arguments],
        builds,
    )
    try:
        oar.write(path, contents)
    except OSError as problem:
        raise error(type(problem), _CALLEE, f"cannot write {path}: {problem.strerror}") from None


def _tensor(name: str, node: Node) -> oar.Tensor:
    return oar.Tensor(name, node.dtype.label, node.shape)


def _plan(feeds: Sequence[tuple[str, Node]], fetches: Sequence[Node], program: Program) -> Plan:
    """One that updates nothing. Any variable may be fed, and parameters are read untrained."""
    check_ends([name for name, _ in feeds], fetches, _CALLEE)
    fed = {node: Node("feed", name, node.dtype, node.shape) for name, node in feeds}
    writes = [
        (state, version)
        for state, value in program._updates.items()
        for version in value.versions()
        if version is not state and state is not RANDOM_STATE
    ]
    untrained = {version: fed.get(state, state) for state, version in writes if version.trained}
    plan = Plan(_replacing(fetches, untrained | fed), {})
    if EFFECTS in plan.states:
        raise error(NotImplementedError, _CALLEE, CALLS_PYTHON)
    if missing := sorted(node.name for node in set(plan.feeds) - set(fed.values())):
        raise error(ValueError, _CALLEE, f"the fetches need {missing}, which feed_vars lacks")
    for state, version in writes:
        if state in plan.states and not version.trained:
            text = f"each run writes to {state.name!r}, but an artifact keeps no state"
            raise error(NotImplementedError, _CALLEE, text)
    return plan


def _replacing(ends: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The ends of a copy of the graph, in which other nodes stand for some."""
    copies = dict(replacements)
    for step in steps_behind(ends, replacements):
        copy = replace(step, operands=[copies.get(node, node) for node in step.operands])
        copy.results = [replace(node, step=copy) for node in step.results]
        for node, result in zip(step.results, copy.results, strict=True):
            copies.setdefault(node, result)
    return [copies.get(node, node) for node in ends]


def _value(node: Node, scope: Scope) -> np.ndarray:
    if node.array is not None:
        return node.array
    return parameter_value(scope, node.name, Type(node.dtype, node.shape), _CALLEE)


def _record(plan: Plan, weights: Mapping[Node, np.ndarray]) -> ModuleOp:
    """The weights are their own examples. The other arguments get only a name, for errors."""
    from oarlock.dialects import pd
    from oarlock.dialects.prim.program import programs

    module = plan.record([weights.get(node) for node in plan.arguments])
    block = programs(module)[0].body.block
    assert block.first_op is not None
    for node, argument in zip(plan.arguments, block.args, strict=True):
        if node not in weights:
            block.insert_op_before(pd.ExampleOp.make([argument], name=node.name), block.first_op)
    return module
