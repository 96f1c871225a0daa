"""Finds a function's source, and compiles it again as `rewriting.py` leaves it."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from oarlock._jit.rewriting import CALL, RUNTIME, function, rewritten

_Definition = ast.FunctionDef | ast.Lambda
# How these are compiled depends on the code around the function.
_CIRCUMSTANTIAL = ("JUMP", "NULL", "EXTENDED", "FOR_ITER", "SEND", "NOP", "MAKE_FUNCTION")


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _digest(code: CodeType) -> list[Any]:
    """What it does, to tell whether the file has been edited since."""
    steps = (
        x for x in dis.get_instructions(code) if not any(w in x.opname for w in _CIRCUMSTANTIAL)
    )
    texts = (x.argval for x in steps if not isinstance(x.argval, CodeType))
    return [
        code.co_name,
        code.co_firstlineno,
        *(x if type(x) is frozenset else repr(x) for x in texts),
    ]


@lru_cache(maxsize=32)
def _parsed(text: str, file: str) -> tuple[list[CodeType], list[tuple[_Definition, str]]]:
    """The file's functions as code, and as nodes with the names of the classes around them."""

    def definitions(node: ast.AST, owner: str) -> Iterator[tuple[_Definition, str]]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, _Definition):
                yield child, owner
            yield from definitions(child, child.name if isinstance(child, ast.ClassDef) else owner)

    tree = ast.parse(text)
    module = compile(tree, file, "exec", dont_inherit=True)
    return list(_nested(module)), list(definitions(tree, "_"))


def _defines(node: _Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        line = min([node.lineno, *(x.lineno for x in node.decorator_list)])
        return (node.name, line) == (code.co_name, code.co_firstlineno)
    body = node.body
    span = body.lineno, body.end_lineno, body.col_offset, body.end_col_offset
    return (
        code.co_name == "<lambda>"
        and node.lineno == code.co_firstlineno
        and any(
            None not in place
            and place[2:] != (0, 0)
            and (span[0], span[2]) <= (place[0], place[2])
            and (place[1], place[3]) <= (span[1], span[3])
            for place in code.co_positions()
        )
    )


def recompiled(code: CodeType, namespace: dict[str, Any]) -> CodeType | None:
    """None if there is no source for it, or that cannot be rewritten."""
    text = "".join(linecache.getlines(code.co_filename, namespace))
    with warnings.catch_warnings(action="ignore"):  # the user has had these already
        try:
            codes, nodes = _parsed(text, code.co_filename)
        except (SyntaxError, ValueError):
            return None
        found = [pair for pair in nodes if _defines(pair[0], code)]
        twins = (x for x in codes if x.co_firstlineno == code.co_firstlineno)
        if len(found) != 1 or _digest(code) not in map(_digest, twins):
            return None
        ((node, owner),) = found
        if (new := rewritten(copy.deepcopy(node))) is None:
            return None
        # It is never run: the class mangles names, and the function keeps free variables free.
        holder = ast.parse(f"class {owner}: pass").body[0]
        assert isinstance(holder, ast.ClassDef)
        holder.body = [new]
        public: list[ast.stmt] = [] if owner in code.co_freevars else [ast.Global([owner])]
        outer = function("outer", [*code.co_freevars, RUNTIME, CALL], [*public, holder])
        module = ast.fix_missing_locations(ast.Module([outer], []))
        flags = code.co_flags & __future__.annotations.compiler_flag
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    result = next(x for x in _nested(compiled) if x.co_qualname.endswith(f"{owner}.{new.name}"))
    return result.replace(co_name=code.co_name, co_qualname=code.co_qualname)
