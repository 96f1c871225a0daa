"""Finds the names of Paddle that a piece of Python uses, by following its imports."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Iterable
from typing import NamedTuple

_ROOTS = ("paddle", "oarlock")
Path = tuple[str, ...]  # below the root, as ("nn", "Linear")


class Use(NamedTuple):
    line: int
    path: Path
    modules: int  # how many of its parts have to be importable


class Usage(ast.NodeVisitor):
    """A function's body is read after the code around it, whose names it sees when it runs."""

    def __init__(self, tree: ast.AST) -> None:
        self.uses: list[Use] = []
        self.patched: set[Path] = set()  # what the code itself adds to Paddle
        self._names: ChainMap[str, Path | None] = ChainMap()
        self._bodies: list[tuple[Iterable[ast.AST], ChainMap[str, Path | None]]] = []
        self._bodies.append(([tree], self._names))
        for body, self._names in self._bodies:  # noqa: B020
            for node in body:
                self.visit(node)

    def _path(self, node: ast.AST) -> Path | None:
        if isinstance(node, ast.Attribute):
            return None if (start := self._path(node.value)) is None else (*start, node.attr)
        return self._names.get(node.id) if isinstance(node, ast.Name) else None

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            root, *rest = alias.name.split(".")
            path = tuple(rest) if alias.asname else ()
            self._names[alias.asname or root] = path if root in _ROOTS else None
            if root in _ROOTS:
                self.uses.append(Use(node.lineno, tuple(rest), len(rest)))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        root, *rest = (node.module or "").split(".")
        is_paddle = root in _ROOTS and not node.level
        for alias in node.names:
            path = tuple(rest) if alias.name == "*" else (*rest, alias.name)
            self._names[alias.asname or alias.name] = path if is_paddle else None
            if is_paddle:
                self.uses.append(Use(alias.lineno, path, len(rest)))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if (path := self._path(node)) is None:
            return self.visit(node.value)
        if isinstance(node.ctx, ast.Store):
            self.patched.add(path)
            path = path[:-1]
        return self.uses.append(Use(node.lineno, path, 0))

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._names[node.id] = None

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        path = self._path(node.value)
        # `paddle = None`, after an import that failed, does not end the uses of `paddle`.
        is_none = isinstance(node.value, ast.Constant) and node.value.value is None
        for target in node.targets:
            if not isinstance(target, ast.Name):
                self.visit(target)
            elif not (is_none and target.id in self._names.maps[0]):
                self._names[target.id] = path

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        inside = set(map(id, body))
        for child in ast.iter_child_nodes(node):
            if id(child) not in inside:
                self.visit(child)
        own = {x.arg: None for x in ast.iter_child_nodes(node.args) if isinstance(x, ast.arg)}
        self._bodies.append((body, self._names.new_child(dict(own))))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._names = self._names.new_child()
        self.generic_visit(node)
        self._names.maps[0].clear()  # its methods do not see these
        self._names = self._names.parents
        self._names[node.name] = None
