"""The small things around tensors: printing, flags, versions, devices and utilities."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock._core import flags, printing


@pytest.fixture(autouse=True)
def settings_afterwards(monkeypatch):
    monkeypatch.setattr(flags, "values", dict(flags.values))
    monkeypatch.setattr(printing, "_options", printing._Options())


def test_repr():
    head = "Tensor(shape=[2, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
    x = paddle.to_tensor([[1, -2.5], [0.125, 30]])
    assert (
        repr(x)
        == head + "       [[ 1.        , -2.50000000],\n        [ 0.12500000,  30.       ]])"
    )
    paddle.set_printoptions(precision=1, threshold=4, edgeitems=1)
    assert str(paddle.to_tensor(np.arange(9) + 0.5)).endswith(" [0.5, ..., 8.5])")
    with pytest.raises(TypeError, match="precision"):
        paddle.set_printoptions(1.5)


def test_flags():
    paddle.set_flags({"FLAGS_cudnn_deterministic": 1, "FLAGS_of_an_allocator": "x"})
    assert paddle.get_flags("FLAGS_cudnn_deterministic")["FLAGS_cudnn_deterministic"] is True
    with pytest.raises(TypeError, match="must be bool"):
        paddle.set_flags({"FLAGS_of_an_allocator": "y", "FLAGS_check_nan_inf": "no"})
    assert paddle.get_flags(["FLAGS_of_an_allocator"]) == {"FLAGS_of_an_allocator": "x"}
    with pytest.raises(ValueError, match="no value"):
        paddle.get_flags("FLAGS_nothing")
    with pytest.warns(UserWarning, match="no effect"):
        paddle.set_flags({"FLAGS_use_stride_kernel": False})


def test_versions():
    version = paddle.version
    assert (
        paddle.__version__ == version.full_version and (version.major, version.minor) == ("3",) * 2
    )
    assert version.cuda() == version.cuda == "False"
    paddle.utils.require_version("2.10", "3.3.1")
    for bounds in (["3.10"], ["2", "3.3"]):
        with pytest.raises(Exception, match="VersionError"):
            paddle.utils.require_version(*bounds)


def test_a_programs_seed_fixes_its_dropout(program):
    x = paddle.ones([64])
    free = paddle.nn.functional.dropout(x)
    program.random_seed = 7
    fetches = [free, paddle.nn.functional.dropout(x)]
    first, second = (paddle.static.Executor().run(fetch_list=fetches) for _ in range(2))
    assert (first[0] != second[0]).any() and (first[1] == second[1]).all()
    assert paddle.framework.in_pir_mode() and not paddle.base.framework.in_dygraph_mode()


def test_the_generator():
    generator = paddle.seed(3)
    state, first = generator.get_state(), paddle.rand([2]).tolist()
    paddle.device.set_rng_state(state)
    assert paddle.rand([2]).tolist() == first and generator.initial_seed() == 3


def test_devices_by_name(gpu):
    name = paddle.device("cuda", 1)
    assert (name, name.type, name.index) == ("cuda:1", "cuda", 1)
    with paddle.device.device_guard("cpu"):
        x = paddle.tensor([1])
    assert (x.device, x.is_cuda, x.to(paddle.device(0)).device) == ("cpu", False, "cuda:0")
    assert paddle.get_default_device() == "cuda:0" and paddle.cuda.is_available()
    with pytest.raises(NotImplementedError, match="XPUPlace.* out of scope"):
        paddle.XPUPlace(0)
    with pytest.raises(TypeError, match="paddle.uint32 is not supported"):
        paddle.to_tensor([1], paddle.uint32)


def test_streams_and_events(device):
    outer, stream = paddle.device.current_stream(), paddle.device.Stream()
    with paddle.device.stream_guard(stream):
        assert paddle.device.current_stream() is stream
        start = stream.record_event()
    assert paddle.device.current_stream() is outer
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(paddle.device.Event())
    assert start.elapsed_time(start) == 0


def test_lazy_parameters_wait_for_their_first_use():
    drawn = []

    class Counting(paddle.nn.initializer.Constant):
        def forward(self, param, block=None):
            drawn.append(param.shape)
            super().forward(param, block)

    with paddle.LazyGuard():
        used, loaded, asked = (paddle.nn.Linear(1, n, Counting(2.0)) for n in (1, 2, 3))
        huge = paddle.nn.Linear(10**7, 10**7)
    assert not drawn and huge.weight.shape == [10**7, 10**7]
    loaded.set_state_dict({"weight": np.ones((1, 2), "f")})
    asked.weight.initialize()
    assert paddle.jit.to_static(used)(paddle.ones([1, 1])).item() == 2
    assert drawn == [[1, 3], [1, 1]] and loaded.weight.tolist() == [[1, 1]]


def test_flops(capsys):
    def hook(layer, inputs, output):
        layer.total_ops += 5

    net = paddle.nn.Sequential(paddle.nn.Linear(3, 4), paddle.nn.Identity())
    assert paddle.flops(net, [2, 3], {paddle.nn.Identity: hook}, print_detail=True) == 24 + 5
    assert "Total Params: 16" in capsys.readouterr().out and net.training


def test_utilities(capsys):
    utils = paddle.utils
    nest = {"b": [1, (2,)], "a": 3}
    assert utils.flatten(nest) == [3, 1, 2]
    assert utils.pack_sequence_as(nest, "xyz") == {"b": ["y", ("z",)], "a": "x"}
    assert list(paddle.batch(lambda: range(3), 2)()) == [[0, 1], [2]]
    assert sorted(paddle.reader.shuffle(lambda: range(5), 2)()) == [0, 1, 2, 3, 4]
    with pytest.warns(FutureWarning, match="since 2.0"):
        assert utils.deprecated(since="2.0", level=1)(lambda: 1)() == 1
    with pytest.raises(ImportError, match="my words"):
        utils.try_import("no_such_module", "my words")
    utils.run_check()
    assert "works on Place(gpu:0)" in capsys.readouterr().out


def test_a_tensors_attributes():
    x = paddle.FloatTensor([1, 2]).requires_grad_()
    assert (
        x.grad_fn is None and (x * x).sqrt().grad_fn.next_functions[0].name() == "MultiplyGradNode"
    )
    view = x.detach()[:1]
    x.value().get_tensor().set(np.float32([3, 4]), paddle.CPUPlace())
    assert view.tolist() == [3] and np.array(x.get_tensor()).tolist() == [3, 4]
    assert x.detach().apply_(lambda x: x * x).tolist() == x.tolist() == [9, 16]
    assert paddle.LongTensor(2, 0).shape == [2, 0]
