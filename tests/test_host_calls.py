"""Host calls in every kind of program. `solve` stands for all the routines."""

import dataclasses
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from helpers import Built, assert_close, assert_matches_interpreter, compiles

import oarlock as paddle
from oarlock.dialects import prim
from oarlock.runtime import host, load, oar

A = np.array([[[2.0, 1], [0.5, 3]], [[0, 1], [-2, 1]], [[1, 4], [1, -1]]])
SINGULAR = np.array([[[1.0, 0], [0, 1]], [[1, 2], [2, 4]]])
inv = paddle.linalg.inv


def test_every_routine_has_its_rules():
    assert {*host.ROUTINES, "callback"} == set(prim.host.ROUTINES)


def test_in_a_branch_in_a_loop_with_late_sizes(device):
    def function(a):
        def turn(k, x):
            return k + 1, paddle.static.nn.cond(k == 1, lambda: x + 1, lambda: inv(x * 2))

        picked = a[a[:, 0, 0] > 0]
        start = paddle.zeros([], "int64")
        y = paddle.static.nn.while_loop(lambda k, x: k < 3, turn, [start, picked])[1]
        return y, inv(picked), *paddle.static.gradients(y.sum(), a)

    y, plain, _ = assert_matches_interpreter(function, [A], symbolic=True)
    assert_close(y, np.linalg.inv((np.linalg.inv(A[::2] * 2) + 1) * 2))
    assert_close(plain, np.linalg.inv(A[::2]))


def test_it_reads_an_argument_and_writes_a_result_where_they_lie(device):
    built = Built(inv, [A], symbolic=True)
    assert built.kernels() == 0
    with compiles() as count:
        for a in (A, A[:0], np.eye(3)[None] * 4):
            assert_close(built.run(a)[0], np.linalg.inv(a))
    assert count() == 0
    with pytest.raises(ValueError, match=r"helpers\.py:\d+: inverse: the matrix at \[1\] is sing"):
        built.run(SINGULAR)


def test_a_failure_leaves_the_parameters_as_they_were(program):
    x, w = paddle.static.data("x", [2, 2], "float64"), paddle.create_parameter([2], "float64")
    paddle.optimizer.SGD(0.1).minimize(w.sum())
    y, executor = inv(x), paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    held = paddle.static.global_scope().find_var(w.name).get_tensor()
    before = np.array(held)
    with pytest.raises(ValueError, match=r"test_host_calls\.py:\d+: inverse: the matrix is sing"):
        executor.run(program, {"x": SINGULAR[1]}, [y])
    assert_close(np.array(held), before)


def test_an_interrupt_gets_through_the_native_call():
    x = paddle.to_tensor(A)
    interrupted = mock.patch.dict(host.ROUTINES, inverse=mock.Mock(side_effect=KeyboardInterrupt))
    with interrupted, pytest.raises(KeyboardInterrupt):
        inv(x)
    assert_close(inv(x).numpy(), np.linalg.inv(A))


def test_to_static_fails_at_the_line_of_the_call():
    @paddle.jit.to_static
    def function(x):
        return inv(x * 2).sum()

    x = paddle.to_tensor(A, stop_gradient=False)
    function(x).backward()
    turned = np.linalg.inv(A).mT
    assert_close(x.grad.numpy(), -turned @ np.ones((2, 2)) @ turned / 2)
    with pytest.raises(ValueError, match=r"test_host_calls\.py:\d+: inverse: .* is singular"):
        function(paddle.to_tensor(SINGULAR))


def test_an_artifact_names_its_routines(program, tmp_path):
    x, path = paddle.static.data("x", [-1, -1, -1], "float64"), tmp_path / "inverse.oar"
    paddle.compile_artifact(path, [x], [inv(x) + 1], targets=["host", "sm_80"])
    for target in ("host", "sm_80"):
        model = load(path, target)
        assert_close(model(x=A)[0], np.linalg.inv(A) + 1)
        with pytest.raises(ValueError, match=r"^inverse: the matrix at \[1\] is singular"):
            model(x=SINGULAR)
    script = (
        "import sys, oarlock.runtime; model = oarlock.runtime.load(sys.argv[1], 'host')\n"
        "assert 'scipy' not in sys.modules; print(model(x=[[[4.0]]])[0].item())\n"
        "assert 'xdsl' not in sys.modules"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "1.25\n"

    contents = oar.read(path)
    assert contents.version == 4
    for variant in contents.builds[0].variants:
        variant.signature.host_calls[0]["routine"] = "schur"
    oar.write(tmp_path / "newer.oar", dataclasses.replace(contents, builds=contents.builds[:1]))
    with pytest.raises(ValueError, match="needs a newer release .* the routine 'schur'"):
        load(tmp_path / "newer.oar")
