"""Rewrites a function so that its control flow goes through `statements.py`.

The blocks of an `if`, a `while` or a `for` become functions that share the variables' cells.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from oarlock._jit.jumps import SCOPES, Jumps, can_lower, load, own_nodes
from oarlock._jit.names import appending, bound, live_before, own_lists, read_later

RUNTIME, CALL = "_jit", "_jit_call"  # the free variables that rewritten code needs
_INSPECTING = {"locals", "vars", "eval", "exec"}
_COUNTING = {"range", "enumerate", "reversed", "zip"}


def _runtime(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(load(RUNTIME), name, ast.Load()), list(arguments), [])


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _later(value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Lambda(_parameters(), value), value)


def function(name: str, parameters: Sequence[str], body: list[ast.stmt]) -> ast.FunctionDef:
    node = ast.parse(f"def {name}({', '.join(parameters)}): pass").body[0]
    assert isinstance(node, ast.FunctionDef)
    node.body = body or node.body
    return node


def _has_walrus(node: ast.AST) -> bool:
    return any(isinstance(x, ast.NamedExpr) for x in ast.walk(node))


class _Expressions(ast.NodeTransformer):
    """Other functions stay as they are. They are rewritten when they are called."""

    def __init__(self, first: str | None) -> None:
        self._first = first  # the parameter that `super()` means

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, SCOPES) else ast.copy_location(super().visit(node), node)

    def condition(self, node: ast.expr) -> ast.expr:
        """Of which only the truth matters, so its parts need not have one type."""
        if isinstance(node, ast.BoolOp) and not _has_walrus(node):
            parts = [_runtime("truth", self.condition(x)) for x in node.values]
            return self._joined(node, [ast.copy_location(x, node) for x in parts])
        return self.visit(node)

    def items(self, node: ast.expr) -> ast.expr:
        """What a `for` goes through."""
        if not isinstance(node, ast.Call) or getattr(node.func, "id", "") not in _COUNTING:
            return self.visit(node)
        call = _runtime("counting", node.func, *map(self.items, node.args))
        call.keywords = list(map(self.visit, node.keywords))
        return ast.copy_location(call, node)

    def _joined(self, node: ast.BoolOp, parts: Sequence[ast.expr]) -> ast.expr:
        result = parts[-1]
        for part in reversed(parts[:-1]):
            name = "and_" if isinstance(node.op, ast.And) else "or_"
            result = ast.copy_location(_runtime(name, part, _later(result)), node)
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        if _has_walrus(node):
            return self.generic_visit(node)
        return self._joined(node, list(map(self.visit, node.values)))

    def visit_Compare(self, node: ast.Compare) -> Any:
        sides = [node.left, *node.comparators]
        if len(sides) == 2 and isinstance(op := node.ops[0], ast.Eq | ast.NotEq):
            return _runtime("equal", *map(self.visit, sides), ast.Constant(type(op) is ast.NotEq))
        if len(sides) == 2 or not all(isinstance(x, ast.Name | ast.Constant) for x in sides[1:-1]):
            return self.generic_visit(node)
        links = zip(sides, node.ops, sides[1:], strict=False)
        parts: Any = [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links]
        return self.visit(ast.copy_location(ast.BoolOp(ast.And(), parts), node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _runtime("not_", self.condition(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if _has_walrus(node):
            return self.generic_visit(node)
        sides = (_later(self.visit(x)) for x in (node.body, node.orelse))
        return _runtime("choose", self.condition(node.test), *sides)

    def visit_Call(self, node: ast.Call) -> Any:
        is_super = isinstance(node.func, ast.Name) and node.func.id == "super"
        if is_super and not node.args and self._first:
            node.args = [load("__class__"), load(self._first)]
        self.generic_visit(node)
        node.func = ast.copy_location(ast.Call(load(CALL), [node.func], []), node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if node.attr == "shape" and isinstance(node.ctx, ast.Load):
            return _runtime("shape", self.visit(node.value))
        return self.visit_Subscript(node)

    def visit_Subscript(self, node: ast.Subscript | ast.Attribute) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = ast.copy_location(_runtime("storing", node.value), node)
        return node

    def _made(self, node: ast.expr) -> Any:
        self.generic_visit(node)
        is_target = isinstance(node, ast.List) and not isinstance(node.ctx, ast.Load)
        return node if is_target else _runtime("made", node)

    visit_List = visit_Dict = visit_Set = visit_GeneratorExp = _made
    visit_ListComp = visit_DictComp = visit_SetComp = _made

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.test = ast.copy_location(_runtime("assertion", self.condition(node.test)), node)
        return node


class _Declarations(ast.NodeTransformer):
    """Takes out annotations, which a shared variable cannot have, and what declares names."""

    def __init__(self) -> None:
        self.globals, self.nonlocals = set[str](), set[str]()

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Global | ast.Nonlocal):
            (self.globals if isinstance(node, ast.Global) else self.nonlocals).update(node.names)
        elif isinstance(node, ast.AnnAssign) and node.value is not None:
            return ast.copy_location(ast.Assign([node.target], node.value), node)
        elif not isinstance(node, ast.AnnAssign):
            return node if isinstance(node, (*SCOPES, ast.expr)) else self.generic_visit(node)
        return ast.copy_location(ast.Pass(), node)


class _Appends(ast.NodeTransformer):
    """Makes `name.append(x)` assign the variable, so that a loop can carry the list."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    def visit(self, node: ast.AST) -> Any:
        if (found := appending(node)) is None or found[0].id not in self._names:
            return node if isinstance(node, (*SCOPES, ast.expr)) else self.generic_visit(node)
        name = ast.Name(found[0].id, ast.Store())
        call = _runtime("appended", *found, ast.Constant(name.id))
        return ast.fix_missing_locations(ast.copy_location(ast.Assign([name], call), node))


class _Statements:
    def __init__(self, node: ast.FunctionDef) -> None:
        declared, jumps = _Declarations(), Jumps()
        appends = _Appends(own_lists(node))
        self._body = jumps.function([appends.visit(declared.visit(x)) for x in node.body])
        self._globals, self._foreign = declared.globals, declared.globals | declared.nonlocals
        self._stops, self._always = jumps.stops, read_later(self._body)
        first = next(iter([*node.args.posonlyargs, *node.args.args]), None)
        self._expressions = _Expressions(first.arg if first else None)

    def body(self) -> list[ast.stmt]:
        # An annotation makes a variable local, without giving it a value.
        own = sorted(bound(*self._body) - self._foreign)
        local = [ast.AnnAssign(ast.Name(x, ast.Store()), ast.Constant(0), None, 1) for x in own]
        return [*self._sharing(self._foreign), *local, *self._block(self._body, set())]

    def _sharing(self, names: set[str]) -> list[ast.stmt]:
        groups = (ast.Global, names & self._globals), (ast.Nonlocal, names - self._globals)
        return [kind(sorted(group)) for kind, group in groups if group]

    def _block(self, block: Sequence[ast.stmt], live: set[str]) -> list[ast.stmt]:
        rewritten = []
        for node in reversed(block):
            before = live_before([node], live, self._stops)
            rewritten.append([ast.copy_location(x, node) for x in self._statement(node, live)])
            live = before
        return [node for group in reversed(rewritten) for node in group]

    def _function(self, name: str, body: list[ast.stmt], names: set[str], *taken: str) -> ast.stmt:
        node = function(name, [], [*self._sharing(names | self._foreign), *body] or [ast.Pass()])
        node.args = _parameters(*taken)
        return node

    def _names(self, names: set[str], live: set[str]) -> Iterable[ast.expr]:
        own = names - self._foreign
        return (ast.Constant(tuple(sorted(x))) for x in (own, own & (live | self._always)))  # type: ignore[arg-type]

    def _statement(self, node: ast.stmt, live: set[str]) -> list[ast.stmt]:
        if isinstance(node, ast.If):
            return self._if(node, live)
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, live)
        holders = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        blocks = [
            (holder, name, block)
            for holder in ([] if isinstance(node, SCOPES) else holders)
            for name in ("body", "orelse", "finalbody")
            if (block := getattr(holder, name, None))
        ]
        inside = live if isinstance(node, ast.With) else live_before([node], live, self._stops)
        for holder, name, _ in blocks:
            setattr(holder, name, [])
        if isinstance(node, ast.Assign):
            node.targets = list(map(self._target, node.targets))
        elif isinstance(node, ast.AugAssign):
            node.target = self._target(node.target)
        elif isinstance(node, ast.Try) and node.handlers:
            holder = ast.copy_location(ast.With([ast.withitem(_runtime("catching"))], []), node)
            node.body, blocks[0] = [holder], (holder, *blocks[0][1:])
        checks = [_runtime("changing", ast.Constant(None))] if bound(node) & self._foreign else []
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            checks.append(_runtime("augmenting", load(node.target.id)))
        elif isinstance(node, ast.Raise):
            checks.append(_runtime("raising"))
        rewritten = self._expressions.visit(node)
        for holder, name, block in blocks:
            setattr(holder, name, self._block(block, inside))
        return [*map(ast.Expr, checks), rewritten]

    def _target(self, node: Any) -> Any:
        """A variable of another scope is assigned as the item or the attribute that it is."""
        if not isinstance(node, ast.Name) or node.id not in self._foreign:
            return node
        reader = f"(lambda: {node.id})"
        is_global = node.id in self._globals
        text = f"__globals__[{node.id!r}]" if is_global else "__closure__[0].cell_contents"
        target = ast.parse(f"{reader}.{text} = 0").body[0].targets[0]  # type: ignore[attr-defined]
        for inner in ast.walk(target):
            ast.copy_location(inner, node)
        return target

    def _if(self, node: ast.If, live: set[str]) -> list[ast.stmt]:
        names, labels = bound(*node.body, *node.orelse), ("_jit_then", "_jit_else")
        sides = [self._block(side, live) for side in (node.body, node.orelse)]
        test = self._expressions.condition(node.test)
        call = _runtime("if_", test, *map(load, labels), *self._names(names, live))
        return [*map(self._function, labels, sides, [names] * 2), ast.Expr(call)]

    def _loop(self, node: ast.For | ast.While, live: set[str]) -> list[ast.stmt]:
        stop = self._stops.get(node)
        if isinstance(node, ast.While):
            names, live = bound(node), live_before([node], live, self._stops)
            test: ast.expr = _runtime("truth", self._expressions.condition(node.test))
            functions = [
                self._function("_jit_test", [ast.Return(ast.copy_location(test, node))], names),
                self._function("_jit_turn", self._block(node.body, live), names),
            ]
            test = load("_jit_test")
            if stop:
                going = _runtime("and_", _runtime("not_", load(stop)), test)
                test = _later(ast.copy_location(going, node))
            call = _runtime("while_", test, load("_jit_turn"), *self._names(names, live))
            return [*functions, ast.Expr(call)]
        start = ast.copy_location(ast.Assign([node.target], load("_jit_item")), node)
        body = [start, *node.body]
        names, live = bound(*body), live | live_before(body, set(), self._stops) | {stop or ""}
        items = self._expressions.items(node.iter)
        turn = self._function("_jit_turn", self._block(body, live), names, "_jit_item")
        stopped = _later(ast.copy_location(load(stop), node)) if stop else ast.Constant(None)
        call = _runtime("for_", items, load("_jit_turn"), stopped, *self._names(names, live))
        return [turn, ast.Expr(call)]


def rewritten(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef | None:
    """None if it must stay as it is. This takes the node apart."""
    body: list[ast.stmt] = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    for inner in own_nodes(*body):
        name = inner.id if isinstance(inner, ast.Name) else ""
        is_mangled = name.startswith("__") and not name.endswith("__")
        if isinstance(inner, ast.Yield | ast.YieldFrom) or name in _INSPECTING or is_mangled:
            return None
    if not can_lower(body):
        return None
    result = ast.copy_location(function(getattr(node, "name", "_jit_lambda"), [], body), node)
    result.args = node.args
    result.args.defaults, result.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    ast.fix_missing_locations(result)
    result.body = _Statements(result).body()
    for inner in ast.walk(ast.fix_missing_locations(result)):
        # Python gives a method's call the line where its name ends.
        if isinstance(inner, ast.Attribute) and getattr(inner.value, "id", "") == RUNTIME:
            inner.end_lineno, inner.end_col_offset = inner.lineno, inner.col_offset
    return result
