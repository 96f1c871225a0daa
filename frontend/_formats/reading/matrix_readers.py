"""The rows of `op_readers.ROWS` for linear algebra."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._static.graph import Node


def _row(
    function: str, operands: str = "x", attributes: str = "", **fixed: Any
) -> Callable[..., Any]:
    """The attributes have the arguments' names."""

    def read(b: Builder, at: Mapping[str, Any], y: Type, *given: Node) -> tuple[Node, ...]:
        tensors = dict(zip(operands.split(), given, strict=True))
        settings = {name: at[name] for name in attributes.split()}
        return tuple(b.call_list(function, **tensors, **settings, **fixed))

    return read


def _qr(b: Builder, at: Mapping[str, Any], y: Type, x: Node) -> tuple[Node, ...]:
    unused = [b.full([0], 0, x.dtype)] if at["mode"] == "r" else []
    return *unused, *b.call_list("qr", x=x, mode=at["mode"])


def _matrix_rank(b: Builder, at: Mapping[str, Any], y: Type, x: Node, tol: Any = None) -> Node:
    bound = None if at["use_default_tol"] else tol or at["tol"]
    return b.call("matrix_rank", x=x, tol=bound, hermitian=at["hermitian"])


MATRIX_ROWS: dict[str, Callable[..., Any]] = {
    **{name: _row(name) for name in ("inverse", "det", "slogdet", "multi_dot")},
    **{name: _row(name) for name in ("svdvals", "eig", "eigvals")},
    "solve": _row("solve", "x y"),
    "triangular_solve": _row("triangular_solve", "x y", "upper transpose unitriangular"),
    "cholesky": _row("cholesky", "x", "upper"),
    "cholesky_solve": _row("cholesky_solve", "x y", "upper"),
    "lu": _row("lu", "x", "pivot", get_infos=True),
    "lu_unpack": _row("lu_unpack", "x y", "unpack_ludata unpack_pivots"),
    "lu_solve": _row("lu_solve", "b lu pivots", "trans"),
    "qr": _qr,
    "svd": _row("svd", "x", "full_matrices"),
    "eigh": _row("eigh", "x", "UPLO"),
    "eigvalsh": lambda b, at, y, x: b.call("eigvalsh", x=x, UPLO=at["uplo"]),
    "lstsq": _row("lstsq", "x y rcond", "driver"),
    "matrix_power": _row("matrix_power", "x", "n"),
    **dict.fromkeys(["matrix_rank", "matrix_rank_tol"], _matrix_rank),
    "matrix_rank_atol_rtol": _row("matrix_rank", "x atol rtol", "hermitian"),
}
