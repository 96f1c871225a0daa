"""What the table of operators leaves out of `paddle.linalg`."""

from unittest import mock

import numpy as np
import pytest
from helpers import Built, assert_close, listed, run_eager

import oarlock as paddle
from oarlock.runtime import host, load

la = paddle.linalg
STEP = 1e-6


def gram(x):
    return x @ x.mT.conj()


def svd_parts(x):
    """The second does not depend on the phases, but its gradient needs theirs."""
    u, s, vh = la.svd(x)
    return s, u @ vh


SMOOTH = {
    "solve": ((2, 2), lambda x: la.solve(x, x.mT)),
    "triangular_solve": ((2, 2), lambda x: la.triangular_solve(x, x.mT)),
    "det": ((2, 2), lambda x: [la.det(x), la.slogdet(x)]),
    "cholesky": ((2, 3), lambda x: la.cholesky(gram(x))),
    "lu": ((3, 2), lambda x: la.lu(x)[0]),
    "qr": ((2, 3), la.qr),
    "svd": ((3, 2), svd_parts),
    "eigh": ((2, 3), lambda x: [y.abs() for y in la.eigh(gram(x))]),
    "eig": ((2, 2), lambda x: [y.abs() for y in la.eig(x)]),
}


@pytest.mark.parametrize(("shape", "function"), SMOOTH.values(), ids=SMOOTH)
def test_complex_gradients_of_two_orders(shape, function, rng):
    """Each predicts how the order below moves along a direction. Nothing is compiled."""

    def drawn(shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    def orders(x, move):
        loss = sum((y * paddle.to_tensor(drawn(y.shape))).real().sum() for y in listed(function(x)))
        slope = (paddle.static.gradients(loss, x)[0].conj() * move).real().sum()
        return loss, slope, paddle.static.gradients(slope, x)[0]

    x, move = drawn(shape), drawn(shape)
    built = Built(orders, [x, move])
    run = built.interpreter()

    def at(step):
        built.feed["x0"] = x + step * move
        return run(built.plan()[1])

    (_, slope, second), after, before = at(0), at(STEP), at(-STEP)
    expected = [(after[k] - before[k]) / (2 * STEP) for k in (0, 1)]
    np.testing.assert_allclose([slope, np.vdot(second, move).real], expected, 1e-6)


def test_equal_singular_values_leave_gradients_finite():
    def gradients(x):
        ys = la.matrix_norm(x, "nuc"), la.pinv(x).sum()
        return [paddle.static.gradients(y, x)[0] for y in ys]

    nuclear, inverted = Built(gradients, [2 * np.eye(2)]).interpret()
    assert_close(nuclear, np.eye(2))
    assert_close(inverted, np.full((2, 2), -0.25))


def test_a_gradient_reuses_the_factors():
    counted = mock.Mock(wraps=host.ROUTINES["cholesky"])
    with mock.patch.dict(host.ROUTINES, cholesky=counted):
        run_eager(lambda x: paddle.grad(x.cholesky(), x), [np.eye(2)])
    assert counted.call_count == 1


def test_one_artifact_factors_tall_wide_and_empty_matrices(program, tmp_path, rng):
    x, path = paddle.static.data("x", [-1, -1, -1], "float32"), tmp_path / "factors.oar"
    (q, r), (u, s, vh) = la.qr(x), la.svd(x)
    paddle.compile_artifact(path, [x], [q, r, u, s, vh], targets=["host", "sm_80"])
    for model in (load(path, "host"), load(path, "sm_80")):
        for shape in [(2, 4, 3), (1, 2, 5), (0, 2, 2), (2, 0, 3)]:
            q, r, u, s, vh = model(x=(a := rng.standard_normal(shape, np.float32)))
            assert_close(q @ r, a)
            assert_close(u * s[:, None] @ vh, a)


def test_data_that_has_no_answer_is_named():
    stack = paddle.to_tensor(np.array([np.eye(2), -np.eye(2)]))
    with pytest.raises(ValueError, match=r"linalg\.py:\d+: cholesky: the matrix at \[1\] is not p"):
        stack.cholesky()
    with pytest.raises(ValueError, match="lu_unpack: a pivot must be from 1 to 2, but is 3"):
        la.lu_unpack(stack, paddle.to_tensor([[1, 2], [3, 2]], "int32"), unpack_ludata=False)
    with pytest.raises(ValueError, match=r"cov: fweights\[1\] must be a whole number"):
        la.cov(stack[0], fweights=paddle.to_tensor([1, 0.5]))
