"""`paddle.linalg`: values, dtypes and gradients, for stacks, empty matrices and complex numbers."""

import numpy as np

from against_paddle.cases import case, paddle

la = paddle.linalg
INF = float("inf")
REAL, COMPLEX = ["float32", "float64"], ["complex64", "complex128"]


def drawn(rng, shape, dtype):
    x = rng.normal(size=shape)
    return np.asarray(x + 1j * rng.normal(size=shape) if dtype in COMPLEX else x, dtype)


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


def plain(*shape):
    return lambda rng, dtype: drawn(rng, shape, dtype)


def regular(*shape):
    def draw(rng, dtype):
        return (drawn(rng, shape, dtype) / 3 + 2 * np.eye(*shape[-2:])[::-1]).astype(dtype)

    return draw


def definite(*shape):
    def draw(rng, dtype):
        a = drawn(rng, shape, dtype) / 2
        return (a @ adjoint(a) + np.eye(shape[-1])).astype(dtype)

    return draw


def given(values, own=None):
    return lambda rng, dtype: np.array(values, own or dtype)


def compare(subject, draws, function=None, dtypes=("float64",), grad=True, differs=None, **options):
    def run(rng, dtype):
        xs = [paddle.to_tensor(draw(rng, dtype)) for draw in draws]
        inputs = [x for x in xs if grad and x.numpy().dtype.kind in "fc"]
        for x in inputs:
            x.stop_gradient = False
        found = (function or getattr(la, subject))(*xs, **options)
        results = list(found) if isinstance(found, tuple | list) else [found]
        ys = [y for y in results if y is not None and y.numpy().dtype.kind in "fc" and y.size]
        if not (ys and inputs):
            return results
        seeds = [paddle.to_tensor(drawn(rng, y.shape, y.numpy().dtype.name)) for y in ys]
        return {"results": results, "gradients": paddle.grad(ys, inputs, seeds, allow_unused=True)}

    for dtype in dtypes:
        case(f"linalg.{subject}", differs)(lambda rng, dtype=dtype: run(rng, dtype))


WIDE = ["float64", "complex128"]
ALL = ["float32", *WIDE]
ONLY_COMPLEX = ["complex128"]
WRONG_SLOPE = "Paddle's gradient is not the derivative of its result"

compare("inv", [regular(2, 3, 3)], dtypes=REAL + COMPLEX)
compare("det", [regular(2, 3, 3)], dtypes=ALL)
compare("slogdet", [regular(2, 3, 3)], dtypes=REAL)
compare("slogdet", [regular(2, 3, 3)], dtypes=ONLY_COMPLEX, grad=False)
compare("slogdet", [regular(2, 3, 3)], dtypes=ONLY_COMPLEX, differs=WRONG_SLOPE)
compare("slogdet", [given([[1, 2], [2, 4]])], grad=False)
for name in ("inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh", "eig"):
    for shape in [(0, 2, 2), (2, 0, 0)]:
        compare(name, [plain(*shape)], grad=False)
for name in ("svd", "svdvals", "qr", "lu", "pinv", "matrix_rank", "cond", "matrix_norm"):
    for shape in [(0, 2, 3), (2, 0, 3)]:
        compare(name, [plain(*shape)], grad=False)

for shape in [(3,), (2, 3), (3, 2), (2, 3, 4), (4, 1, 3, 2)]:
    square = regular(3, 3) if shape == (3, 2) else regular(2, 3, 3)
    compare("solve", [square, plain(*shape)])
compare("solve", [regular(2, 3, 3), plain(2, 4, 3)], left=False)
for options in [{}, {"upper": False}, {"transpose": True}, {"unitriangular": True}]:
    compare("triangular_solve", [definite(2, 3, 3), plain(3, 2)], dtypes=WIDE, **options)
for upper in (False, True):
    compare("cholesky", [definite(2, 3, 3)], upper=upper)
    draws = [plain(2, 3, 2), definite(3, 3)]
    compare("cholesky_solve", draws, grad=False, upper=upper)
    compare("cholesky_solve", draws, upper=upper, differs=WRONG_SLOPE)
    compare("cholesky_inverse", [definite(3, 3)], upper=upper)

for shape in [(2, 3, 3), (4, 2), (2, 4)]:
    compare("lu", [plain(*shape)], dtypes=WIDE, get_infos=True)
    compare("lu_unpack", [plain(*shape)], lambda x: la.lu_unpack(*la.lu(x)), dtypes=WIDE)
    for mode in ("reduced", "complete", "r"):
        grad = mode == "reduced" or (mode == "complete" and shape != (4, 2))
        compare("qr", [plain(*shape)], dtypes=WIDE, grad=grad, mode=mode)
    compare("svdvals", [plain(*shape)])
    compare("pinv", [plain(*shape)])
    compare("cond", [plain(*shape)])
    for full in (False, True):
        squares = lambda x, full=full: [abs(y) ** 2 for y in la.svd(x, full)]  # noqa: E731
        compare("svd", [plain(*shape)], squares, grad=not full)
        # Paddle raises in the gradient of a complex stack.
        compare("svd", [plain(*shape[-2:])], squares, ONLY_COMPLEX, grad=not full)
compare("pinv", [plain(3, 2)], dtypes=ONLY_COMPLEX, grad=False, differs="Paddle's is conjugated")
compare("lu", [given([[1, 2], [2, 4]])], grad=False, get_infos=True)
draws = [plain(2, 3, 2), definite(3, 3), given([2, 3, 3], "int32")]
compare("lu_solve", draws)
compare("lu_solve", draws, dtypes=WIDE, grad=False, trans="T")
compare("lu_solve", draws, trans="T", differs=WRONG_SLOPE)
compare("lu_solve", draws, dtypes=ONLY_COMPLEX, grad=False, trans="C", differs="not the adjoint")
compare("householder_product", [plain(2, 4, 3), plain(2, 2)], dtypes=WIDE, grad=False)
for transpose in (False, True):
    for left in (False, True):
        draws = [plain(3, 3), plain(3), plain(3, 2) if left else plain(2, 3)]
        options = {"grad": False, "left": left, "transpose": transpose}
        compare("ormqr", draws, **options)
        why = "not the adjoint" if transpose else None
        compare("ormqr", draws, dtypes=ONLY_COMPLEX, differs=why, **options)
compare("ormqr", [plain(4, 3), plain(3), plain(3, 2)], grad=False)
compare("ormqr", [plain(4, 3), plain(3), plain(4, 2)], grad=False, transpose=True)

for uplo in "LU":
    squares = lambda x, uplo=uplo: [abs(y) ** 2 for y in la.eigh(x, uplo)]  # noqa: E731
    compare("eigh", [definite(3, 3)], squares, WIDE)
    compare("eigvalsh", [definite(3, 3)], dtypes=WIDE, UPLO=uplo)
    compare("eigvalsh", [plain(2, 3, 3)], dtypes=WIDE, UPLO=uplo, grad=False)
compare("eigvalsh", [definite(2, 3, 3)], differs=WRONG_SLOPE)
compare("eig", [plain(3, 3)], lambda x: [(y := la.eig(x))[0], abs(y[1])], WIDE)
compare("eigvals", [plain(2, 3, 3)], dtypes=ALL, grad=False)
compare("pinv", [definite(3, 3)], dtypes=WIDE, hermitian=True)
compare("pinv", [plain(2, 4, 3)], rcond=0.5, grad=False)
for options in [{}, {"tol": 1.0}, {"atol": 1.0}, {"rtol": 0.5}, {"atol": 2.0, "rtol": 0.1}]:
    compare("matrix_rank", [plain(3, 4, 3)], dtypes=WIDE, grad=False, **options)
compare("matrix_rank", [definite(2, 3, 3)], grad=False, tol=1.5, hermitian=True)
compare("matrix_rank", [plain(2, 3, 3), given([[0.1, 1], [2, 0.5]])], grad=False)
for driver in (None, "gels", "gelsy", "gelsd", "gelss"):
    for rows in (2, 3, 5):
        compare("lstsq", [plain(2, rows, 3), plain(2, rows, 2)], grad=False, driver=driver)
    flat = given([[1, 2], [2, 4], [3, 6]])
    if driver != "gels":
        why = "Paddle drops the residuals" if driver in ("gelsd", "gelss") else None
        compare("lstsq", [flat, plain(3, 2)], grad=False, driver=driver, differs=why)

for p in ("fro", "nuc", 1, -1, 2, -2, INF, -INF):
    # Paddle adds 1e-12 to a divisor in the gradients of sums, which only float32 hides.
    real, other = (REAL[:1], COMPLEX[:1]) if p in (1, -1, INF, -INF) else (REAL[1:], COMPLEX[1:])
    why = "Paddle squares without conjugating" if p == "fro" else None
    compare("matrix_norm", [plain(3, 4)], dtypes=other, p=p, differs=why)
    compare("matrix_norm", [plain(2, 3, 4)], dtypes=real, p=p, axis=[2, 0], keepdim=True)
    compare("norm", [plain(2, 3, 4)], dtypes=real, p=p, axis=[0, 1])
    compare("norm", [plain(3, 4)], p=p)
    compare("cond", [regular(2, 3, 3)], p=p)
for n in (-2, 0, 1, 5):
    compare("matrix_power", [regular(2, 3, 3)], n=n)
    compare("matrix_power", [regular(2, 3, 3)], dtypes=ONLY_COMPLEX, grad=False, n=n)
compare("matrix_power", [regular(3, 3)], dtypes=ONLY_COMPLEX, n=3, differs=WRONG_SLOPE)
compare("matrix_exp", [plain(2, 3, 3)], dtypes=REAL, grad=False)
compare("matrix_exp", [given([[1, 20], [-9, 2]])], grad=False)
compare("matrix_exp", [plain()])
compare("multi_dot", [plain(3), plain(3, 4), plain(4, 2), plain(2)], lambda *x: la.multi_dot(x))
compare("multi_dot", [plain(2, 3), plain(3, 4), plain(4)], lambda *x: la.multi_dot(x))
compare("multi_dot", [plain(3), plain(3)], lambda *x: la.multi_dot(x))
compare("vecdot", [plain(2, 3), plain(3)], dtypes=WIDE)
compare("vecdot", [plain(2, 3), plain(2, 1)], axis=0)

for shape in [(5,), (3, 5), (1, 5)]:
    for rowvar in (True, False):
        compare("cov", [plain(*shape)], rowvar=rowvar, ddof=rowvar)
        compare("corrcoef", [plain(*shape)], rowvar=rowvar, grad=False)
for ddof in (True, False):
    draws = [plain(2, 4), given([1, 2, 0, 3], "int64"), given([0.5, 1, 2, 1])]
    compare("cov", draws, lambda x, f, a, ddof=ddof: la.cov(x, True, ddof, f, a))
for name in ("svd_lowrank", "pca_lowrank"):
    for shape in [(2, 7, 3), (3, 5)]:
        function = lambda x, name=name: [abs(y)[..., :2] for y in getattr(la, name)(x)]  # noqa: E731
        compare(name, [plain(*shape)], function, grad=False)
