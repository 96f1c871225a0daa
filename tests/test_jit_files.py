"""`jit.save` and `jit.load`."""

import json
import math
import pickle

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
from oarlock import jit, nn
from oarlock.static import InputSpec


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.mix, self.drop = nn.Linear(2, 2, bias_attr=False), nn.Dropout()
        self.gain = paddle.to_tensor([2.0, 3.0])

    def forward(self, x):
        if x.sum() < 0:
            return -x
        state, states = paddle.zeros([x.shape[0], 2]), []
        for k in range(x.shape[1]):
            state = self.mix(state.detach() + x[:, k])
            states.append(state)
        return self.drop(paddle.stack(states, axis=1)) * self.gain

    @jit.to_static(input_spec=[InputSpec([None, 2], name="row")])
    def project(self, x):
        return {"second": x, "first": self.mix(x)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    net, path = Recurrent(), tmp_path_factory.mktemp("saved") / "new" / "net"
    jit.save(net, path, [InputSpec([None, None, 2])])
    assert net.training and net.drop.training and paddle.in_dynamic_mode()
    return net.eval(), path


def test_a_saved_layer_runs_and_trains_as_the_original(saved, rng):
    net, loaded = saved[0], jit.load(saved[1])
    x = paddle.to_tensor(rng.uniform(size=(2, 3, 2)).astype("float32"))
    assert_close(loaded(-x).numpy(), x.numpy())
    for layer in (net, loaded):
        layer(x).backward()
    (weight,) = (p for p in loaded.parameters() if p.trainable)
    assert_close(weight.grad.numpy(), net.mix.weight.grad.numpy())
    assert_close(loaded(x).numpy(), net(x).numpy())
    paddle.optimizer.SGD(1.0, loaded.parameters()).step()
    first, second = loaded.project(x[0])
    assert_close(first.numpy(), second.numpy() @ (net.mix.weight - weight.grad).numpy())
    with pytest.raises(ValueError, match=r"'x' must be float32\[-1, -1, 2\], but is float32\[3, 2"):
        loaded(x[0])


def test_a_saved_layer_serves_and_tells_paddle_where_gradients_flow(saved, device):
    x, path = np.ones((1, 2, 2), np.float32), saved[1]
    assert_close(jit.load(path)(x).numpy(), saved[0](paddle.to_tensor(x)).numpy())
    ops = json.loads(path.with_suffix(".json").read_text())["program"]["regions"][0]["blocks"][0]
    flags = {x["N"]: x["AT"]["D"][0]["D"] for x in ops["ops"][-1]["OA"]}
    assert flags == {"persistable": True, "stop_gradient": False}


def test_a_function_is_saved_for_its_last_call_and_a_model_for_any_batch(tmp_path):
    x, scaled = paddle.ones([3, 2]), jit.to_static(lambda x, factor: x * factor)
    with pytest.raises(ValueError, match="pass input_spec"):
        jit.save(scaled, tmp_path / "function")
    scaled(x, factor=3)
    jit.save(scaled, tmp_path / "function")
    assert jit.load(tmp_path / "function")(x).tolist() == [[3, 3]] * 3
    net = nn.Linear(2, 2, bias_attr=False)
    paddle.Model(net, InputSpec([None, 2])).save(str(tmp_path / "model"), training=False)
    jit.save(jit.load(tmp_path / "model"), tmp_path / "again")
    assert_close(jit.load(tmp_path / "again")(x).numpy(), net(x).numpy())


def test_open_sizes_act_as_numbers_and_variables_as_tensors(tmp_path, rng):
    def forward(x):
        total = x[:, 0].sum() * 0 + math.ceil(math.sqrt(x.shape[0]))
        for k, row in enumerate(x.contiguous()):
            total = total + row.sum() * k
        for k in reversed(range(1, x.shape[0], 2)):
            total = total * 2 + x[k, 0]
        if isinstance(x, paddle.Tensor) and (x * 2).shape == x.shape:
            print("A message does not keep a branch out of the file.")
            total = total + 1
        return total

    jit.save(forward, tmp_path / "f", [InputSpec([None, 2])])
    loaded = jit.load(tmp_path / "f")
    for rows in (1, 5):
        x = paddle.to_tensor(rng.uniform(size=(rows, 2)).astype("float32"))
        assert_close(loaded(x).numpy(), forward(x).numpy())


def test_the_inputs_in_a_dict_are_saved_in_the_order_of_their_keys(tmp_path):
    specs = {"b": InputSpec([1]), "a": InputSpec([2])}
    jit.save(lambda x: paddle.concat(list(x.values())), tmp_path / "f", [specs])
    assert jit.load(tmp_path / "f")(paddle.zeros([2]), paddle.ones([1])).tolist() == [1, 0, 0]


def test_a_layer_with_a_wrapped_method_can_be_pickled(saved):
    net, x = saved[0], paddle.ones([1, 2])
    wanted = net.project(x)["first"].tolist()
    assert pickle.loads(pickle.dumps(net)).project(x)["first"].tolist() == wanted


def test_a_py_layer_is_saved_without_its_gradient(tmp_path):
    class Reversed(paddle.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, gradient: -gradient)

    with pytest.warns(UserWarning, match="only the forward of Reversed"):
        jit.save(lambda x: Reversed.apply(x) + x, tmp_path / "f", [InputSpec([1])])
    x = paddle.ones([1]).requires_grad_()
    y = jit.load(tmp_path / "f")(x)
    assert (y.item(), paddle.grad(y, x)[0].item()) == (3, 1)


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    counter = paddle.zeros([2])

    def reads(x):
        return x * x.sum().item()

    def counts(x):
        return x + counter.add_(x)

    def aliases(x):
        y = x if x.sum() > 0 else x * 2
        y[0] = 1
        return x

    for function, text in ((reads, "no value"), (counts, "a write to"), (aliases, "memory")):
        with pytest.raises((NotImplementedError, TypeError), match=f"test_jit_files.py.*{text}"):
            jit.save(function, tmp_path / "refused", [InputSpec([2])])
    assert not list(tmp_path.iterdir()) and counter.tolist() == [0, 0]
