"""Which variables a piece of code binds, and which it may yet read."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from oarlock._jit.jumps import SCOPES, own_nodes


def bound(*nodes: ast.AST) -> set[str]:
    every = list(own_nodes(*nodes))
    targets = (x.target for x in every if isinstance(x, ast.comprehension))
    private = {name for target in targets for name in ast.walk(target)}
    found: set[str | None] = set()
    for node in every:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(None if node in private else node.id)
        elif isinstance(node, ast.alias):
            found.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, (*SCOPES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            found.add(getattr(node, "name", None))
        elif isinstance(node, ast.MatchMapping):
            found.add(node.rest)
    return {name for name in found if name}


def read(*nodes: ast.AST) -> set[str]:
    every = [inner for node in nodes for inner in ast.walk(node)]
    names = [x for x in every if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Store)]
    names += [
        x.target for x in every if isinstance(x, ast.AugAssign) and type(x.target) is ast.Name
    ]
    return {x.id for x in names}


def appending(node: ast.AST) -> tuple[ast.Name, ast.expr] | None:
    """The two parts of a statement `name.append(x)`."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "append"), [x], [])):
            return None if isinstance(x, ast.Starred) else (name, x)
    return None


def own_lists(function: ast.FunctionDef) -> set[str]:
    """Variables that start as a new list, which nothing else can have got by the last `append`."""
    every = list(own_nodes(*function.body))
    appends = [found[0] for node in every if (found := appending(node))]
    starts = [name for x in every if isinstance(x, ast.Assign) for name in _given_lists(x)]
    last = {x.id: x.lineno for x in sorted(appends, key=lambda x: x.lineno)}
    others = {x for x in every if isinstance(x, ast.Name)} - {*appends, *starts}
    declared = (x.names for x in every if isinstance(x, ast.Global | ast.Nonlocal))
    parameters = (x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg))
    shared = read_later(function.body).union(*declared, parameters)
    shared |= {x.id for x in others if x.lineno <= last.get(x.id, 0)}
    return {x.id for x in starts} - shared


def _given_lists(node: ast.Assign) -> list[ast.Name]:
    target, value = node.targets[0], node.value
    pairs = [(target, value)] if len(node.targets) == 1 else []
    if pairs and isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        pairs = list(zip(target.elts, value.elts, strict=False))
    return [x for x, y in pairs if type(x) is ast.Name and isinstance(y, ast.List | ast.ListComp)]


def read_later(body: Sequence[ast.stmt]) -> set[str]:
    """By functions and generators that are made here, and may run at any time."""
    return read(*(x for x in own_nodes(*body) if isinstance(x, (*SCOPES, ast.GeneratorExp))))


def live_before(
    block: Sequence[ast.stmt], live: set[str], stops: Mapping[ast.stmt, str]
) -> set[str]:
    """The block has no jumps. `live` may be read after it, and `stops` has the loops' flags."""
    for node in reversed(block):
        if isinstance(node, ast.If):
            sides = (live_before(side, live, stops) for side in (node.body, node.orelse))
            live = read(node.test).union(*sides)
        elif isinstance(node, ast.For | ast.While):
            inside = live_before(node.body, set(), stops) | {stops.get(node, "")}
            if isinstance(node, ast.For):
                live = live | inside - bound(node.target) | read(node.iter, node.target)
            else:
                live = live | inside | read(node.test)
        elif isinstance(node, ast.With):
            live = live_before(node.body, live, stops) | read(*node.items)
        elif isinstance(node, ast.Assign):
            live = live - bound(*node.targets) | read(node)
        else:
            live = live | read(node) | {stops.get(x, "") for x in own_nodes(node)}  # type: ignore[call-overload]
    return live
