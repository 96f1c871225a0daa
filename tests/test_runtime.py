"""Buffers, threads and the cache."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import TARGETS, Built, against_guard_page, assert_close, python, targeting

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock.runtime import buffers

SCRIPT = """
import hashlib, sys, numpy as np, oarlock as paddle
from oarlock.compiler import cache
data = np.random.default_rng(0).random((3000, 300), "float32")
x = paddle.to_tensor(data, stop_gradient=False)
y = (paddle.nn.functional.softmax(x) * x).sum()
y.backward()
results, imported = [y.numpy(), x.grad.numpy()], "xdsl" in sys.modules
paddle.enable_static()
x = paddle.static.data("x", [-1, 300])
results += paddle.static.Executor().run(feed={"x": data}, fetch_list=[(x.T @ x).sum(0), x.sum(0)])
print(hashlib.sha256(b"".join(r.tobytes() for r in results)).hexdigest())
print(cache.statistics["compiled"], imported)
"""


def test_a_second_start_compiles_nothing_and_threads_change_no_bit(tmp_path):
    folder = str(tmp_path)
    digest, compiled, _ = python(SCRIPT, OARLOCK_CACHE_DIR=folder, OARLOCK_NUM_THREADS="1")
    assert int(compiled) > 0
    for threads in ("2", "7"):
        assert python(SCRIPT, OARLOCK_CACHE_DIR=folder, OARLOCK_NUM_THREADS=threads) == [
            digest,
            "0",
            "False",
        ]
    for number, file in enumerate(tmp_path.glob("*/*.bin")):
        data = file.read_bytes()
        file.write_bytes(data[: number * 20] if number % 2 else data[:-9] + b"damaged!!")
    assert python(SCRIPT, OARLOCK_CACHE_DIR=folder)[:2] == [digest, compiled]
    assert python(SCRIPT, OARLOCK_CACHE_DIR=folder)[:2] == [digest, "0"]


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    code = "import oarlock as paddle; print(float(paddle.ones([3]).sum()))"
    assert python(code, OARLOCK_CACHE_DIR=str(tmp_path / "file" / "cache")) == ["3.0"]


def test_the_runtime_imports_nothing_else():
    code = "import sys, oarlock.runtime.executable; print(*sys.modules)"
    loaded = {name for name in python(code) if name.startswith(("oarlock.", "xdsl", "scipy"))}
    loaded -= {"oarlock._lazy", "oarlock._paths"}  # by which the package loads the rest later
    assert loaded and all(name.startswith("oarlock.runtime") for name in loaded)


def test_a_forked_child_has_its_own_workers():
    code = """
import os, oarlock as paddle
x = paddle.ones([2000, 2000])
x.sum()
if os.fork() == 0:
    print(int(x.sum()), int((x + x).sum()), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code, OARLOCK_NUM_THREADS="3") == ["4000000", "8000000"]


def test_a_thread_compiles_while_the_main_one_forks_and_after_that_has_ended(tmp_path):
    code = """
import os, threading, time, oarlock as paddle
def work(dtype):
    x = paddle.ones([32, 32, 5, 5], dtype)
    print(int(paddle.nn.functional.conv2d(x, x, padding=2).max()))
(thread := threading.Thread(target=work, args=["float32"])).start()
while thread.is_alive():
    os.waitpid(os.fork() or os._exit(0), 0)
    time.sleep(0.01)
threading.Thread(target=work, args=["float64"]).start()
"""
    assert python(code, OARLOCK_CACHE_DIR=str(tmp_path), OARLOCK_NUM_THREADS="2") == ["800"] * 2


def test_many_threads_run_one_program(rng):
    arrays = [rng.normal(size=(rows, 200)) for rows in (900, 3, 500, 1200)]
    built = Built(lambda x: F.softmax(x).T @ x, arrays[:1], symbolic=True)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(built.run, arrays * 20))
    for (result,), array in zip(results, arrays * 20, strict=True):
        np.testing.assert_array_equal(result, built.run(array)[0])


def test_a_run_releases_the_gil():
    built = Built(lambda x: (x @ x).sum(), [np.ones((900, 900))])
    built.run()
    order, interval = [], sys.getswitchinterval()
    go = threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), order.append("other")))
    other.start()
    sys.setswitchinterval(1000)  # so that only a release can let the other thread in
    try:
        go.set()
        for _ in range(50):
            if not order:
                built.run()
        order.append("main")
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert order == ["other", "main"]


def test_a_contiguous_feed_is_not_copied():
    x = np.ones((1000, 1000), "float32")
    x.flags.writeable = False
    built = Built(paddle.sum, [x])
    built.run()
    tracemalloc.start()
    built.run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 100


@pytest.mark.parametrize("target", TARGETS)
def test_tails_read_nothing_outside_a_feed(target, rng):
    def function(x):
        return [
            x + 1,
            x.sum(0),
            x.min(1),
            x.T,
            x[:, ::-1],
            x[:, ::3],
            x @ x.T,
            x.reshape([-1])[::2],
        ]

    built = Built(function, [np.ones((5, 5), "float32")], symbolic=True)
    for shape in [(5, 5), (19, 37), (131, 3)]:
        x = rng.normal(size=shape).astype("float32")
        for at_end in (False, True):
            with targeting(target):
                results = built.run(against_guard_page(x, at_end))
            for actual, expected in zip(results, built.run(x), strict=True):
                assert_close(actual, expected)


def test_a_block_is_reused_only_when_no_array_refers_to_it():
    shape, dtype = (123_457,), np.dtype("int16")
    first = buffers.empty(shape, dtype)
    address, view = buffers.address(first), first[5:].view("uint8")
    assert address == first.ctypes.data and address % buffers.ALIGNMENT == 0
    del first
    second = buffers.empty(shape, dtype)
    assert buffers.address(second) != address
    del view
    assert buffers.address(buffers.empty(shape, dtype)) == address


def test_an_impossible_allocation_raises():
    for shape in ([2**30, 2**20], [2**30, 2**30, 2**30]):
        with pytest.raises(MemoryError, match=rf"test_runtime.py.*shape \[{shape[0]}, "):
            paddle.ones(shape)
    with pytest.raises(MemoryError, match="test_runtime.py.*create_parameter"):
        paddle.nn.Linear(2**30, 2**20)
    with paddle.LazyGuard():
        layer = paddle.nn.Linear(2**30, 2**20)
    with pytest.raises(MemoryError, match="test_runtime.py.*create_parameter"):
        layer.weight.initialize()


def test_a_size_from_data_does_not_wrap():
    with pytest.raises(ValueError, match="more than any tensor holds"):
        paddle.ones([4]).repeat_interleave(paddle.to_tensor([2**62] * 4))
    with pytest.raises(ValueError, match="no tensor holds"):
        paddle.bincount(paddle.to_tensor([2**63 - 1]))
