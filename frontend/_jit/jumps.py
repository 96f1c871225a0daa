"""Replaces `return`, `break` and `continue` by flags, so that every block runs to its end."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import count

RESULT, _RETURNED = "_jit_result", "_jit_returned"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def own_nodes(*nodes: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the insides of other functions and classes."""
    stack = list(nodes)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, SCOPES):
            stack.extend(ast.iter_child_nodes(node))


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assigned(name: str, value: ast.expr | bool, at: ast.AST) -> ast.stmt:
    value = ast.Constant(value) if isinstance(value, bool) else value
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), at)


def _unless(flag: str, block: list[ast.stmt], at: ast.AST) -> list[ast.stmt]:
    return [ast.copy_location(ast.If(load(flag), [], block), at)] if block else []


def _jumps(block: Sequence[ast.AST]) -> set[type]:
    """The kinds of jump that leave the block."""
    found: set[type] = set()
    for node in block:
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            found.add(type(node))
        elif isinstance(node, ast.For | ast.While):
            found |= _jumps(node.body) & {ast.Return} | _jumps(node.orelse)
        elif not isinstance(node, (*SCOPES, ast.expr)):
            found |= _jumps(list(ast.iter_child_nodes(node)))
    return found


def _always_leaves(block: Sequence[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    if isinstance(last, ast.While) and isinstance(last.test, ast.Constant):
        return bool(last.test.value) and ast.Break not in _jumps(last.body)
    if isinstance(last, ast.With):  # if it swallows an exception, the result stays None
        return _always_leaves(last.body)
    return isinstance(last, ast.Return | ast.Break | ast.Continue | ast.Raise)


class Jumps:
    """`stops` gets the flag that ends each loop. A loop's other flag skips the rest of a turn."""

    def __init__(self) -> None:
        self.stops: dict[ast.stmt, str] = {}
        self._numbers = count()

    def function(self, body: list[ast.stmt]) -> list[ast.stmt]:
        early = body[:-1] if isinstance(body[-1], ast.Return) else body
        if ast.Return not in _jumps(early):
            return self._block(early, []) + body[len(early) :]
        if not _always_leaves(body):
            body = [*body, ast.copy_location(ast.Return(None), body[-1])]
        end = ast.copy_location(ast.Return(load(RESULT)), body[-1])
        return [_assigned(_RETURNED, False, body[0]), *self._block(body, []), end]

    def _block(self, block: list[ast.stmt], loops: list[int]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for position, node in enumerate(block):
            rest, leaves = block[position + 1 :], bool(_jumps([node]))
            if leaves and rest and isinstance(node, ast.If):
                # What follows belongs to the side that does not leave, and needs no flag.
                sides = [side for side in (node.body, node.orelse) if not _always_leaves(side)]
                if len(sides) == 1:
                    sides[0].extend(rest)
                    rest = []
            lowered += self._statement(node, loops)
            if leaves:
                flag = f"_jit_skip{loops[-1]}" if loops else _RETURNED
                rest = [] if _always_leaves([node]) and not isinstance(node, ast.With) else rest
                return lowered + _unless(flag, self._block(rest, loops), node)
        return lowered

    def _statement(self, node: ast.stmt, loops: list[int]) -> list[ast.stmt]:
        if isinstance(node, ast.Return):
            flags = [_RETURNED, *(f"_jit_{kind}{k}" for k in loops for kind in ("stop", "skip"))]
            result = _assigned(RESULT, node.value or ast.Constant(None), node)
            return [result, *(_assigned(flag, True, node) for flag in flags)]
        if isinstance(node, ast.Break | ast.Continue):
            kinds = ["stop", "skip"] if isinstance(node, ast.Break) else ["skip"]
            return [_assigned(f"_jit_{kind}{loops[-1]}", True, node) for kind in kinds]
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, loops)
        if isinstance(node, SCOPES):
            return [node]
        may_leave = isinstance(node, ast.Try) and bool(_jumps(node.body))
        for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for name in ("body", "orelse", "finalbody"):
                if block := getattr(holder, name, None):
                    setattr(holder, name, self._block(block, loops))
        if isinstance(node, ast.Try) and may_leave:
            node.orelse = _unless(
                f"_jit_skip{loops[-1]}" if loops else _RETURNED, node.orelse, node
            )
        return [node]

    def _loop(self, node: ast.For | ast.While, loops: list[int]) -> list[ast.stmt]:
        number, jumps = next(self._numbers), _jumps(node.body)
        orelse, node.orelse = self._block(node.orelse, loops), []
        node.body = self._block(node.body, [*loops, number])
        if jumps:
            node.body.insert(0, _assigned(f"_jit_skip{number}", False, node))
        if not jumps - {ast.Continue}:
            return [node, *orelse]
        stop = self.stops[node] = f"_jit_stop{number}"
        return [_assigned(stop, False, node), node, *_unless(stop, orelse, node)]


def can_lower(body: list[ast.stmt]) -> bool:
    """A jump out of `finally` drops an exception, which no flag can do."""
    return not any(_jumps(getattr(node, "finalbody", [])) for node in own_nodes(*body))
