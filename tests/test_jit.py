"""`to_static` gives what eager mode gives."""

import copy
import gc
import inspect
import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_close, compiles, listed

import oarlock as paddle
from oarlock import nn
from oarlock._jit.capture import Capture
from oarlock.jit import to_static
from oarlock.runtime.executable import Binding

X = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)
OUTER = paddle.to_tensor(np.ones(3, np.float32))
SCALE = 2


def whole(function):
    return to_static(function, full_graph=True)


def leaf(array=X):
    return paddle.to_tensor(array, stop_gradient=False)


def outcome(function, array):
    """The results, and the gradient of the first."""
    x = leaf(array)
    results = listed(function(x))
    (gradient,) = paddle.grad(results[0], x, allow_unused=True)
    gradient = np.zeros_like(array) if gradient is None else gradient
    return [np.asarray(y) for y in (*results, gradient)]


def assert_as_eager(function, compiled=None, arrays=(X, -X)):
    compiled = compiled or whole(function)
    for array in arrays:
        for got, wanted in zip(outcome(compiled, array), outcome(function, array), strict=True):
            assert_close(got, wanted)


@pytest.fixture
def runs(monkeypatch):
    """Has an entry for each compiled piece that has run."""
    found, run = [], Capture._run
    monkeypatch.setattr(Capture, "_run", lambda x, *a: found.extend(x.steps[:1]) or run(x, *a))
    return found


def branches(x):
    if x.sum() > 0 and not x.sum() > 100:
        y = x * 2
    elif x.sum() < -100 or x.sum() > 100:
        return x * 3
    else:
        y = x * x
    return y if y.sum() > 20 else y + x


def jumps(x):
    turns, total = 0, 0
    while True:
        x, turns = x * 2, turns + 1
        if x.sum() * x.sum() < 200:
            continue
        total = total + x
        if turns > 3:
            break
    for _ in range(100):
        total = total * 2
        if total.sum() > 1000:
            return total, turns
        if total.sum() < -4000:
            break
    return total + x, turns


def counted(x):
    x, n = x * 1, (x > 0).sum()
    for k in range(n - 2):
        row = x[k % 2]
        x[k % 2][0] = row.sum()
        x[1] = row * 2
    return x


def growing(x):
    while (x * x).sum() < 500:
        x = paddle.concat([x, x[-1:] * x.shape[0]])
    return x * 2 if x.sum() > 0 else x[:1] * 3


def functional(x):
    control = paddle.static.nn
    first = [paddle.zeros([], "int64"), x]
    turns, y = control.while_loop(lambda k, y: k < 3, lambda k, y: (k + 1, y * x), first)
    return control.case([(x.sum() > 0, lambda: y * 2)], lambda: y + x), turns


def stored(x):
    state, last = {"total": x * 1}, x

    def add(y):
        nonlocal last
        state["total"] += y
        last = y

    for k in range(2):
        if x[k].sum() > 0:
            add(x * x)
    return state["total"] * max(x.sum(), last.sum())


def fills_a_dict(x):
    found = {"pair": None}
    if x.sum() > 0:
        found["first"], found["pair"] = x * 2, (x, x * x)
    else:
        found["first"], found["pair"] = x * x, (x * 3, x)
    for k, (row, n) in enumerate(zip(range((x > 0).sum()), range((x < 0).sum(), 0, -1)), 1):  # noqa: B905
        found["first"] += x[row] * (k + n)
    return found["first"] + found["pair"][0], found["pair"][1]


@pytest.mark.parametrize(
    "function", [branches, jumps, counted, growing, functional, stored, fills_a_dict]
)
def test_control_flow_on_tensors_is_one_native_call(function, runs):
    assert_as_eager(function)
    assert len(runs) == (4 if function is growing else 2)  # it ends where a size is needed


def test_control_flow_runs_on_a_gpu(gpu):
    for function in (branches, counted):
        assert_as_eager(function)
    assert whole(branches)(leaf()).place == gpu


def test_a_loop_body_reads_outer_tensors():
    def three_turns():
        def body(k, total):
            return k + 1, total + (OUTER * 2).sum()

        first = [paddle.zeros([], "int64"), paddle.zeros([])]
        return paddle.static.nn.while_loop(lambda k, _: k < 3, body, first)[1]

    compiled = whole(three_turns)
    assert float(compiled()) == 18
    OUTER[0] = 2
    assert float(compiled()) == 24
    OUTER[0] = 1


def test_views_and_writes_are_seen_inside_and_outside(device):
    @whole
    def write(a):
        b = a.reshape([-1])
        a[0, 1] = 7
        return b

    a = paddle.zeros([2, 2])
    column, b = a[:, 1], write(a)
    assert (b.tolist(), column.tolist(), a.inplace_version) == ([0, 7, 0, 0], [7, 0], 1)
    b[3] = 5
    assert a.tolist() == [[0, 7], [0, 5]]


@pytest.mark.parametrize("sign", [1, -1])
def test_what_a_branch_or_a_loop_passes_on_keeps_its_memory(sign):
    def pick(x):
        return x[0] if x.sum() > 0 else x[0] * 2

    def keep_the_best(x):
        best = x
        while (x * x).sum() < 500:
            x = x * 2
            if x.sum() > 0:
                best = x
        x[0, 0] = 9
        return best

    for function in (pick, keep_the_best):
        found = []
        for version in (function, whole(function)):
            x = paddle.to_tensor(X * sign)
            y = version(x)
            y[1] = 8
            found.append((x.tolist(), y.tolist()))
        assert found[0] == found[1]


def test_a_write_after_the_call_leaves_its_gradient_right():
    x, w = paddle.to_tensor(X), leaf()
    y = whole(lambda: (x + x) * w)()
    x[0, 0] = 100
    y.backward()
    assert_close(w.grad.numpy(), 2 * X)


def test_lengths_and_numbers_that_vary_compile_once_more(device):
    @whole
    def total(x, factor):
        return (paddle.tanh(x).reshape([1, x.shape[0]]) * factor).sum()

    with compiles() as count:
        for length in range(1, 501 if device.is_cpu_place() else 6):
            x = np.linspace(0, 1, length, dtype=np.float32)
            assert float(total(x, length / 2)) == pytest.approx(np.tanh(x).sum() * length / 2, 1e-4)
    assert count() <= 3


def test_python_state_is_never_stale(monkeypatch):
    class Net(nn.Layer):
        shift, calls = 1, 0

        def forward(self, x):
            self.calls += 1
            return x * SCALE + self.shift if self.training else x * x

    net, x = whole(Net()), paddle.to_tensor(X)
    assert_close(net(x).numpy(), X * 2 + 1)
    twin, net.shift = copy.deepcopy(net), 5
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert_close(net(x).numpy(), X * 3 + 5)
    assert_close(twin(x).numpy(), X * 3 + 1)
    assert_close(net.eval()(x).numpy(), X * X)
    assert net.calls == 3


def reads_elements(x):
    y = x * 2
    return y * y.sum().item()  # here


def converts(x):
    return x * float(np.asarray(x).sum())  # here


def has_side_effects(x):
    seen = {}
    if x.sum() > 0:
        seen["positive"] = True  # here
    return x * len(seen)


def changes_rank(x):
    if x.sum() > 0:  # here
        x = x.sum()
    return x * 2


def reads_in_a_loop(x):
    while (x * x).sum() < 500:
        x = x * x.sum().item()  # here
    return x


@pytest.mark.parametrize(
    "function", [reads_elements, converts, has_side_effects, changes_rank, reads_in_a_loop]
)
def test_what_cannot_be_captured_warns_once_or_raises(function):
    lines, first = inspect.getsourcelines(function)
    line = f"test_jit.py:{first + next(k for k, x in enumerate(lines) if '# here' in x)}:"
    with pytest.warns(UserWarning, match=line) as caught:
        assert_as_eager(function, to_static(function))
    assert len(caught) == 1
    with pytest.raises(NotImplementedError, match=f"{line}.*full_graph"):
        whole(function)(leaf())


def test_an_entry_or_an_exception_of_one_branch_is_left_to_python():
    def notes(x):
        found = {}
        if x.sum() > 0:
            found["positive"] = x
        return x * len(found)

    def checks(x):
        if x.sum() < 0:
            raise ArithmeticError
        return x

    with pytest.warns(UserWarning, match="'positive' would be both missing and a tensor"):
        assert_as_eager(notes, to_static(notes))
    with pytest.warns(UserWarning, match="it may raise"):
        assert_as_eager(checks, compiled := whole(checks), [X])
    with pytest.raises(ArithmeticError):
        compiled(leaf(-X))


def test_sizes_that_depend_on_data_may_be_zero():
    def selects(x):
        picked = x[x > 3.5]
        total = (picked * picked).sum() if picked.shape[0] else x.sum()
        if x[0, 0] != 0:
            total = total + x.masked_select(x > 3.5).sum()
        return total, picked, paddle.nonzero(x > 3.5)

    assert_as_eager(selects)


def test_functions_can_be_left_alone():
    left, x = paddle.jit.not_to_static(lambda x: x * 2 if x.sum() > 0 else x), leaf()
    namespace = {}
    exec("def without_source(x):\n    return x * 2 if x.sum() > 0 else x", namespace)
    for function in (left, namespace["without_source"]):
        with pytest.warns(UserWarning, match="its truth needs"):
            assert_close(to_static(function)(x).numpy(), X * 2)
    paddle.jit.enable_to_static(False)
    try:
        assert_close(whole(left)(x).numpy(), X * 2)
    finally:
        paddle.jit.enable_to_static(True)


def test_python_control_flow_keeps_its_meaning():
    class Base:
        def __call__(self, items):
            return list(items)

    class Odd(Base):
        def __call__(self, items):
            self.__found = found = super().__call__(items[:1])
            for k, item in enumerate(items):
                try:
                    if not item or 1 < k < 3:
                        continue
                    found.append(10 // (item - 4))
                except ZeroDivisionError:
                    break
                finally:
                    found.append(k)
            else:
                return found or "none"
            while (n := len(self.__found)) % 4:
                found += [n and -n]
            return found

    for items in ([], [1, 0, 2, 3], [5, 4, 3]):
        assert whole(Odd())(items) == Odd()(items)


def test_errors_name_their_line_and_lose_nothing():
    @whole
    def pick(x, index):
        x[0] = x[1]
        return x[index] * 2

    x, line = paddle.to_tensor(X), inspect.currentframe().f_lineno - 2
    with pytest.raises(IndexError, match=f"test_jit.py:{line}: .*5"):
        pick(x, paddle.to_tensor([5]))
    assert_close(x.numpy(), X)
    with pytest.raises(ValueError, match=f"test_jit.py:{line + 7}: .*broadcast"):
        whole(lambda: x + x.T)()

    def forgiving(index):
        doubled = x * 2
        try:
            return doubled[index]
        except IndexError:
            return doubled

    assert_close(whole(forgiving)(paddle.to_tensor([5])).numpy(), X * 2)


def test_gradients_of_any_order_and_of_values_in_between():
    def powers(x):
        square = x * x
        return square * x, square

    def inside(x):
        return paddle.grad(powers(x)[0], x, create_graph=True)[0] * x

    cube, square = whole(powers)(x := leaf())
    (first,) = paddle.grad(cube, x, create_graph=True)
    assert_close(paddle.grad(first, x)[0].numpy(), 6 * X)
    assert_close(paddle.grad(cube, square)[0].numpy(), X)
    assert_close(paddle.grad(cube, x)[0].numpy(), 3 * X * X)
    assert_as_eager(inside)


def test_separate_results_have_separate_gradients():
    a, b = leaf(), leaf()
    first, second = whole(lambda: (a * a, b * 2))()
    first.backward()
    assert b.grad is None
    second.backward()
    assert_close(b.grad.numpy(), np.full_like(X, 2))
    with pytest.raises(RuntimeError, match="freed"):
        second.backward()


def test_hooks_and_py_layers_work_inside():
    class Doubled(paddle.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x * 1)
        backward = staticmethod(lambda context, gradient: gradient * 2)

    def function(x):
        y = x * x
        z = y * 2
        y.register_hook(lambda gradient: gradient * 3)
        return Doubled.apply(z) + y

    assert_as_eager(function, arrays=[X])


def test_training_with_dropout_and_batch_norm(device):
    found = []
    for wrap in (lambda net: net, whole):
        paddle.seed(1)
        net = wrap(nn.Sequential(nn.Linear(3, 4, bias_attr=False), nn.BatchNorm1D(4), nn.Dropout()))
        optimizer = paddle.optimizer.SGD(0.1, net.parameters())
        for _ in range(2):
            net(paddle.to_tensor(X)).backward()
            optimizer.step()
            optimizer.clear_grad()
        found.append([x.numpy() for x in net.state_dict().values()])
    for got, wanted in zip(*found, strict=True):
        assert_close(got, wanted, 1e-3)


def test_work_on_weights_is_kept_until_one_is_written(monkeypatch):
    entries, enter = [], Binding._enter_with_prologue
    spy = lambda x, frame, kept: entries.append(bool(kept)) or enter(x, frame, kept)  # noqa: E731
    monkeypatch.setattr(Binding, "_enter_with_prologue", spy)
    layer, norm, x = nn.Linear(8, 200, bias_attr=False), nn.BatchNorm1D(200), paddle.eye(20, 8)
    weight, optimizer = layer.weight, paddle.optimizer.SGD(1.0, layer.parameters())
    serve = paddle.no_grad(whole(nn.Sequential(layer, norm.eval())))
    changes = [
        lambda: (weight.sum().backward(), optimizer.step()),
        lambda: weight.set_value(np.ones((8, 200), "float32")),
        lambda: weight.detach()[2, 3:9].add_(paddle.ones([6])),
        lambda: layer.set_state_dict({"weight": paddle.full([8, 200], 3.0)}),
        lambda: whole(lambda: weight.detach().scale_(2))(),
        lambda: norm._variance.scale_(4),
        lambda: (norm.train()(paddle.ones([2, 200])), norm.eval()),
        lambda: setattr(weight, "data", paddle.ones([8, 200])),
        lambda: setattr(layer, "weight", paddle.create_parameter([8, 200], "float32")),
    ]
    serve(x)
    for change in changes:
        change()
        entries.clear()
        scaled = (layer.weight.numpy() - norm._mean.numpy()) / np.sqrt(
            norm._variance.numpy() + 1e-5
        )
        for _ in range(2):
            assert_close(serve(x).numpy()[:8], scaled)
        assert entries == [False, True]


def test_each_turn_draws_the_numbers_that_eager_mode_does():
    def noisy(x):
        paddle.seed(3)
        while x.sum() < 12:
            x = x + paddle.rand([2, 3])
        return x, paddle.rand([2, 3])

    assert_as_eager(noisy, arrays=[X])


@pytest.mark.parametrize("wrap", [lambda function: function, whole], ids=["eager", "to_static"])
def test_training_leaves_nothing_behind(wrap):
    w, x = paddle.create_parameter([2, 3], "float32"), paddle.to_tensor(X)
    optimizer = paddle.optimizer.SGD(1e-3, [w])
    loss = wrap(lambda: w * x if x.sum() > 0 else w)

    def blocks_after(steps):
        for _ in range(steps):
            loss().backward()
            optimizer.step()
            optimizer.clear_grad()
        return gc.collect(), sys.getallocatedblocks()  # it also empties Python's free lists

    _, before = blocks_after(20)
    gc.disable()
    try:
        in_cycles, after = blocks_after(300)
        assert in_cycles == 0 and after - before < 100
    finally:
        gc.enable()


def test_a_warm_script_needs_no_xdsl_even_for_new_sizes(tmp_path):
    (tmp_path / "main.py").write_text(
        "import sys, oarlock as paddle\n"
        "@paddle.jit.to_static\n"
        "def f(x):\n"
        "    return x * x if x.sum() > 0 else x\n"
        "for n in (2, int(sys.argv[1])):\n"
        "    f(paddle.to_tensor([1.0] * n))\n"
        "print('xdsl' in sys.modules)\n"
    )
    settings = {"cwd": tmp_path, "text": True}
    printed = [subprocess.check_output([sys.executable, "main.py", n], **settings) for n in "37"]
    assert printed == ["True\n", "False\n"]


def test_to_static_in_a_program(program):
    y = to_static(branches)(paddle.static.data("x", [None, 3]))
    assert_close(paddle.static.Executor().run(program, {"x": X}, [y])[0], X * 3)


def test_a_program_refuses_to_append_to_the_callers_list_in_a_loop(program):
    def collect(x, *, seen, restart=False):
        if restart:
            seen = []
        while x.sum() < 9:
            x = x + 1
            seen.append(x)
        return x

    with pytest.raises(NotImplementedError, match="it appends to a list"):
        to_static(collect)(paddle.static.data("x", [2]), seen=[])
