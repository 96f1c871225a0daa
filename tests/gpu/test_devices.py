"""Places, and what stays on the GPU."""

import copy
import gc
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
from oarlock.runtime.gpu.driver import Driver

CPU = paddle.CPUPlace()


@pytest.fixture
def calls(gpu, monkeypatch):
    """Counts the driver's calls."""
    counts, driver = Counter(), gpu._gpu._driver

    def counted(name, method):
        return lambda *args: counts.update([name]) or method(*args)

    for name in Driver.__abstractmethods__ - {"enter", "leave", "forget", "launch"}:
        monkeypatch.setattr(driver, name, counted(name, getattr(driver, name)))
    return counts


def test_the_default_is_the_cpu():
    assert paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() >= 1
    assert (paddle.get_device(), paddle.ones([2]).place) == ("cpu", CPU)
    assert paddle.static.Executor().place == CPU
    paddle.device.synchronize()


@pytest.mark.parametrize("name", ["gpu", "gpu:0", "cuda:0", "GPU"])
def test_set_device(name):
    place = paddle.set_device(name)
    assert (place, str(place), paddle.get_device()) == (
        paddle.CUDAPlace(0),
        "Place(gpu:0)",
        "gpu:0",
    )
    made = [paddle.to_tensor([1]), paddle.rand([2]), paddle.arange(3), paddle.nn.Linear(2, 2).bias]
    assert all(x.place.is_gpu_place() for x in made)
    assert paddle.zeros([2], device="cpu").place == paddle.to_tensor(1, place=CPU).place == CPU
    paddle.device.synchronize()


@pytest.mark.parametrize(
    ("action", "kind", "complaint"),
    [
        (lambda: paddle.CUDAPlace(99), ValueError, "there is no GPU 99"),
        (lambda: paddle.CUDAPlace(-1), ValueError, "there is no GPU -1"),
        (lambda: paddle.CUDAPlace("0"), TypeError, "cannot be str"),
        (lambda: paddle.set_device("gpu:x"), ValueError, "is not 'cpu', 'gpu' or 'gpu:N'"),
        (lambda: paddle.device.cuda.synchronize("cpu"), ValueError, "expected a GPU"),
    ],
)
def test_bad_places(action, kind, complaint):
    with pytest.raises(kind, match=f"test_devices.py.*{complaint}"):
        action()
    assert paddle.get_device() == "cpu"


def test_moving_tensors():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    there = x.cuda()
    assert there.place == paddle.CUDAPlace(0) and there.cuda() is there and x.cpu() is x
    assert (there.stop_gradient, there.cpu().place, there.cpu().tolist()) == (False, CPU, [1, 2])
    assert paddle.zeros_like(there).place == there.place == copy.deepcopy(there).place
    assert "Place(gpu:0)" in repr(there) and pickle.loads(pickle.dumps(there)).tolist() == [1, 2]


def test_a_call_runs_on_the_gpu_if_any_operand_is_there():
    here, there = (paddle.to_tensor([3.0], place=x, stop_gradient=False) for x in ("cpu", "gpu"))
    product = here * there * there
    product.backward()
    assert product.place == there.grad.place == there.place and here.grad.place == CPU
    assert (here.grad.item(), there.grad.item()) == (9, 18)
    here.set_value(there * 2)
    assert (here.place, here.item()) == (CPU, 6)


def test_dygraph_training_stays_on_the_gpu(calls, rng):
    layer, x = paddle.nn.Linear(30, 20), paddle.to_tensor(rng.random((40, 30), "float32"))
    optimizer = paddle.optimizer.SGD(0.1, layer.parameters())
    for _ in range(3):
        calls.clear()
        layer(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert calls["download"] == calls["allocate"] == calls["load"] == 0


def test_only_feeds_and_fetches_cross_and_steps_are_replayed(program, calls, rng):
    layer, x = paddle.nn.Linear(30, 20), paddle.static.data("x", [-1, 30])
    loss = (layer(x).tanh() - paddle.to_tensor(rng.random(20, "float32"))).square().mean()
    paddle.optimizer.SGD(0.5).minimize(loss)
    batches = rng.random((5, 40, 30), "float32")

    def train(place):
        paddle.seed(1)
        executor = paddle.static.Executor(place)
        executor.run(paddle.static.default_startup_program())
        for batch in batches:
            calls.clear()
            yield executor.run(feed={"x": batch}, fetch_list=[loss])[0]

    expected = np.array(list(train(CPU)))
    assert_close(np.array(list(train(paddle.CUDAPlace(0)))), expected)
    del calls["update"], calls["synchronize"]
    assert calls == {"upload": 1, "replay": 1, "download": 1}
    stored = paddle.static.global_scope().find_var(layer.weight.name).get_tensor()
    assert stored._place().is_gpu_place()


def test_a_replay_follows_buffers_that_move(calls, rng):
    built = Built(lambda x: [x.sum(0), (x @ x).exp()], [rng.random((9, 9))])
    inputs, run = rng.random((5, 9, 9)), paddle.static.Executor().run
    kept = [run(built.program, {"x0": x}, built.fetches, return_numpy=False) for x in inputs]
    for x, (columns, product) in zip(inputs, kept, strict=True):
        assert_close(np.array(columns), x.sum(0))
        assert_close(np.array(product), np.exp(x @ x))
    assert calls["record"] == 1 and calls["update"] > 0
    del built, kept
    gc.collect()
    paddle.device.cuda.empty_cache()
    assert calls["discard"] >= 1 and calls["unload"] >= 1


def test_running_out_of_memory_leaves_the_gpu_usable(gpu):
    x = paddle.arange(5)
    with pytest.raises(MemoryError, match=r"test_devices.py.*GPU 0 is out of memory.*bytes"):
        paddle.zeros([2**20, 2**20])
    assert (x + 1).sum().item() == 15


def test_idle_memory_is_given_back_before_memory_runs_out(gpu, calls, monkeypatch):
    paddle.device.cuda.empty_cache()
    device, allocate = gpu._gpu, gpu._gpu._driver.allocate
    limit = device.reserved + 300_000
    monkeypatch.setattr(
        device._driver, "allocate", lambda n: allocate(n) if device.reserved + n < limit else None
    )
    for size in (200_000, 150_000, 250_000):
        assert paddle.to_tensor(np.ones(size, "int8")).numpy().sum() == size
    assert paddle.device.cuda.memory_reserved() < limit


def test_threads_share_one_program(gpu, rng):
    built = Built(lambda x: [x.sum(0), x @ x], [rng.random((9, 9))])
    inputs = rng.random((40, 9, 9))
    with ThreadPoolExecutor(4) as pool:
        for x, (columns, product) in zip(inputs, pool.map(built.run, inputs), strict=True):
            assert_close(columns, x.sum(0))
            assert_close(product, x @ x)


def test_the_predictor_runs_on_the_gpu(program, calls, tmp_path, rng):
    x, executor = paddle.static.data("x", [-1, 4]), paddle.static.Executor()
    y = paddle.nn.Linear(4, 3)(x)
    executor.run(paddle.static.default_startup_program())
    paddle.static.save_inference_model(str(tmp_path / "m"), [x], [y], executor)
    config = paddle.inference.Config(str(tmp_path), "m")
    config.enable_use_gpu(100, 0)
    predictor, data = paddle.inference.create_predictor(config), rng.random((5, 4), "float32")
    predictor.get_input_handle("x").copy_from_cpu(data)
    for _ in range(2):
        calls.clear()
        predictor.run()
        result = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    assert config.use_gpu() and calls["upload"] == calls["download"] == 1
    assert_close(result, executor.run(feed={"x": data}, fetch_list=[y])[0])


def test_the_figures_of_memory(gpu):
    cuda = paddle.device.cuda
    gc.collect()
    cuda.reset_max_memory_allocated()
    before, x = cuda.memory_allocated(), paddle.to_tensor(np.zeros(1 << 20, np.uint8))
    assert cuda.memory_allocated() == before + x.size <= cuda.max_memory_reserved()
    del x
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (before, before + (1 << 20))
    free, total = paddle.cuda.mem_get_info()
    assert free < total == cuda.get_device_properties().total_memory
