"""`paddle.linalg`."""

# ruff: noqa: F401
from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.covariances import corrcoef, cov, pca_lowrank, svd_lowrank
from oarlock._ops.diagonals import diagonal
from oarlock._ops.factorizing import cholesky, householder_product, lu, lu_unpack, ormqr, qr
from oarlock._ops.matrix_functions import matrix_exp, matrix_power, multi_dot, vecdot
from oarlock._ops.matrix_norms import cond, matrix_norm, norm
from oarlock._ops.norms import vector_norm
from oarlock._ops.products import cross, matmul
from oarlock._ops.reshaping import matrix_transpose
from oarlock._ops.solving import (
    cholesky_inverse,
    cholesky_solve,
    det,
    lu_solve,
    slogdet,
    solve,
    triangular_solve,
)
from oarlock._ops.solving import inverse as inv
from oarlock._ops.spectra import (
    eig,
    eigh,
    eigvals,
    eigvalsh,
    lstsq,
    matrix_rank,
    pinv,
    svd,
    svdvals,
)

__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)
