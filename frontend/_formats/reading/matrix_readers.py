"""Reads Paddle's ops for linear algebra."""

from __future__ import annotations

from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.rows import Attributes, Row, direct
from oarlock._static.graph import Node


def _qr(b: Builder, at: Attributes, y: Type, x: Node) -> tuple[Node, ...]:
    unused = [b.full([0], 0, x.dtype)] if at["mode"] == "r" else []
    return *unused, *b.call_list("qr", x=x, mode=at["mode"])


def _matrix_rank(b: Builder, at: Attributes, y: Type, x: Node, tol: Any = None) -> Node:
    bound = None if at["use_default_tol"] else tol or at["tol"]
    return b.call("matrix_rank", x=x, tol=bound, hermitian=at["hermitian"])


MATRIX_ROWS: dict[str, Row] = {
    **{name: direct(name) for name in ("inverse", "det", "slogdet", "multi_dot")},
    **{name: direct(name) for name in ("svdvals", "eig", "eigvals")},
    "solve": direct("solve", "x y"),
    "triangular_solve": direct("triangular_solve", "x y", "upper transpose unitriangular"),
    "cholesky": direct("cholesky", "x", "upper"),
    "cholesky_solve": direct("cholesky_solve", "x y", "upper"),
    "lu": direct("lu", "x", "pivot", get_infos=True),
    "lu_unpack": direct("lu_unpack", "x y", "unpack_ludata unpack_pivots"),
    "lu_solve": direct("lu_solve", "b lu pivots", "trans"),
    "qr": _qr,
    "svd": direct("svd", "x", "full_matrices"),
    "eigh": direct("eigh", "x", "UPLO"),
    "eigvalsh": lambda b, at, y, x: b.call("eigvalsh", x=x, UPLO=at["uplo"]),
    "lstsq": direct("lstsq", "x y rcond", "driver"),
    "matrix_power": direct("matrix_power", "x", "n"),
    **dict.fromkeys(["matrix_rank", "matrix_rank_tol"], _matrix_rank),
    "matrix_rank_atol_rtol": direct("matrix_rank", "x atol rtol", "hermitian"),
}
