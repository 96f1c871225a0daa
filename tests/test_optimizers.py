"""Optimizers, clipping and regularizers, against their formulas in NumPy."""

import copy
from unittest import mock

import numpy as np
import pytest
from helpers import assert_close, compiles
from scipy.optimize import rosen, rosen_der

import oarlock as paddle
from oarlock import nn, optimizer, static
from oarlock._core.operations import Operation
from oarlock._static.executor import plan_for
from oarlock.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

START = np.array([[0.5, -1, 2], [0.25, 1.5, -0.75]], np.float32)
RATES = [0.1, 0.05, 0.2]


# A rule takes the weights, the gradient, the rate, the step's number and its own state.
def momentum(w, g, rate, t, s):
    s["v"] = 0.8 * s.get("v", 0) + g / 2
    return w - rate * (g / 2 + 0.8 * s["v"])


def corrected(g, t, s, amsgrad=False):
    s["m"], s["v"] = 0.9 * s.get("m", 0) + 0.1 * g, 0.3 * s.get("v", 0) + 0.7 * g * g
    s["peak"] = np.maximum(s.get("peak", 0), s["v"]) if amsgrad else s["v"]
    return s["m"] / (1 - 0.9**t) / (np.sqrt(s["peak"] / (1 - 0.3**t)) + 0.01)


def adamax(w, g, rate, t, s):
    s["m"], s["u"] = 0.9 * s.get("m", 0) + 0.1 * g, np.maximum(abs(g), 0.3 * s.get("u", 0) + 0.01)
    return w - rate / (1 - 0.9**t) * s["m"] / s["u"]


def nadam(w, g, rate, t, s):
    corrected(g, t, s)
    now, following = (0.9 * (1 - 0.5 * 0.96 ** (k * 0.004)) for k in (t, t + 1))
    s["mu"] = s.get("mu", 1) * now
    ahead = following * s["m"] / (1 - s["mu"] * following) + (1 - now) * g / (1 - s["mu"])
    return w - rate * ahead / (np.sqrt(s["v"] / (1 - 0.3**t)) + 0.01)


def radam(w, g, rate, t, s):
    """While it does not yet adapt."""
    corrected(g, t, s)
    return w - rate * s["m"] / (1 - 0.9**t)


def lamb(w, g, rate, t, s):
    step = corrected(g, t, s) + 0.01 * w
    return w - rate * step * np.linalg.norm(w) / np.linalg.norm(step)


def adagrad(w, g, rate, t, s):
    s["sum"] = s.get("sum", 0.5) + g * g
    return w - rate * g / (np.sqrt(s["sum"]) + 1e-6)


def adadelta(w, g, rate, t, s):
    s["g"] = 0.95 * s.get("g", 0) + 0.05 * g * g
    step = g * np.sqrt((s.get("d", 0) + 0.01) / (s["g"] + 0.01))
    s["d"] = 0.95 * s.get("d", 0) + 0.05 * step * step
    return w - rate * step


def rmsprop(w, g, rate, t, s):
    s["sq"], s["m"] = 0.95 * s.get("sq", 0) + 0.05 * g * g, 0.95 * s.get("m", 0) + 0.05 * g
    s["v"] = 0.5 * s.get("v", 0) + rate * g / np.sqrt(s["sq"] - s["m"] ** 2 + 1e-6)
    return w - s["v"]


def asgd(w, g, rate, t, s):
    s[t % 2] = g
    return w - rate * np.mean(list(s.values()), axis=0)


def rprop(w, g, rate, t, s):
    trend = np.sign(g * s.get("g", 0))
    s["stride"] = np.clip(s.get("stride", rate) * 4.0**trend, 0.1, 0.3)
    s["g"] = g * (trend >= 0)
    return w - s["stride"] * np.sign(s["g"])


BETAS = {"beta2": 0.3, "epsilon": 0.01}
RULES = {
    "SGD": ({"weight_decay": L1Decay(0.2)}, lambda w, g, r, *_: w - r * (g + 0.2 * np.sign(w))),
    "Momentum": ({"momentum": 0.8, "use_nesterov": True, "rescale_grad": 0.5}, momentum),
    "Adam": (
        {**BETAS, "weight_decay": 0.2},
        lambda w, g, r, t, s: w - r * corrected(g + 0.2 * w, t, s),
    ),
    "AdamW": (
        {**BETAS, "weight_decay": 0.2, "amsgrad": True},
        lambda w, g, r, t, s: w - r * (corrected(g, t, s, amsgrad=True) + 0.2 * w),
    ),
    "Adamax": (BETAS, adamax),
    "NAdam": (BETAS, nadam),
    "RAdam": ({}, radam),
    "Lamb": (BETAS, lamb),
    "Adagrad": ({"initial_accumulator_value": 0.5}, adagrad),
    "Adadelta": ({"epsilon": 0.01}, adadelta),
    "RMSProp": ({"momentum": 0.5, "centered": True}, rmsprop),
    "ASGD": ({"batch_num": 2}, asgd),
    "Rprop": ({"learning_rate_range": (0.1, 0.3), "etas": (0.25, 4)}, rprop),
}


def weight(value=START, dtype="float32", **attr):
    attr = paddle.ParamAttr(initializer=nn.initializer.Assign(value), **attr)
    return paddle.create_parameter(list(np.shape(value)), dtype, attr=attr)


def by_rule(rule):
    """Minimizes the sum of squares."""
    w, state = START.astype(np.float64), {}
    for t, rate in enumerate(RATES, 1):
        w = rule(w, 2 * w, rate, t, state)
    return w.astype(np.float32)


def descend(trainer, *weights):
    for w in weights:
        w.grad = paddle.to_tensor(2 * w.numpy())
    trainer.step()
    trainer.clear_grad()


def test_radam_adapts_from_the_sixth_step():
    w = weight([0.0], "float64")
    trainer, steps = optimizer.RAdam(1.0, epsilon=0, parameters=[w]), []
    for _ in range(6):
        w.grad, before = paddle.full([1], 3, "float64"), w.item()
        trainer.step()
        steps.append(before - w.item())
    window = 1999 - 12 * 0.999**6 / (1 - 0.999**6)
    trust = (window - 4) * (window - 2) * 1999 / (1995 * 1997 * window)
    assert steps == pytest.approx([3] * 5 + [trust**0.5])


@pytest.mark.parametrize("name", RULES)
def test_a_rule_in_dygraph(name, device):
    (settings, rule), w = RULES[name], weight()
    trainer = getattr(optimizer, name)(RATES[0], parameters=[w], **settings)
    descend(trainer, w)
    with compiles() as count:
        for rate in RATES[1:]:
            trainer.set_lr(rate)
            descend(trainer, w)
    assert count() == 0
    assert_close(w.numpy(), by_rule(rule))
    assert w.is_leaf and not w.stop_gradient


@pytest.mark.parametrize("name", RULES)
def test_a_rule_in_a_program(name, device, program):
    (settings, rule), w = RULES[name], weight()
    schedule = optimizer.lr.PiecewiseDecay([1, 2], RATES)
    getattr(optimizer, name)(schedule, **settings).minimize((w * w).sum())
    executor = static.Executor()
    executor.run(static.default_startup_program())
    executor.run(program)
    with compiles() as count:
        for _ in RATES[1:]:
            schedule.step()
            executor.run(program)
    assert count() == 0
    assert_close(np.array(static.global_scope().find_var(w.name)), by_rule(rule))


def test_an_update_is_one_kernel_beside_those_of_its_scalars(program):
    w = weight(np.ones((64, 64)))
    gradient = static.data("g", [64, 64])
    optimizer.Momentum(0.1, weight_decay=0.1).apply_gradients([(w, gradient)])
    static.Executor().run(static.default_startup_program())
    plan = plan_for(program, [])
    arrays = plan.gather({"g": np.ones((64, 64), np.float32)}, static.global_scope())
    assert plan.on(None).variants.bind(arrays).signature.launches == 1


def test_groups_and_attributes_set_rates_and_penalties():
    grouped, plain = weight(), weight()
    groups = [{"params": [grouped], "learning_rate": 0.5, "weight_decay": 1}, {"params": plain}]
    descend(optimizer.SGD(0.1, groups, weight_decay=L2Decay(3)), grouped, plain)
    own, frozen = weight(learning_rate=2, regularizer=L2Decay(0.5)), weight(trainable=False)
    descend(optimizer.SGD(0.1, [own, frozen, own], weight_decay=3), own, frozen)
    for w, factor in ((grouped, 0.85), (plain, 0.5), (own, 0.5), (frozen, 1)):
        assert_close(w.numpy(), START * factor)


def test_adamw_asks_which_parameters_decay_and_how_fast_they_learn():
    chosen, other = weight(), weight()
    trainer = optimizer.AdamW(
        0.1, parameters=[chosen, other], weight_decay=1.0, lr_ratio=lambda p: 2,
        apply_decay_param_fun=lambda name: name == chosen.name,
    )  # fmt: skip
    descend(trainer, chosen, other)
    assert_close(chosen.numpy(), 0.8 * START - 0.2 * np.sign(START))
    assert_close(other.numpy(), START - 0.2 * np.sign(START))


@pytest.mark.parametrize(("multi_precision", "expected"), [(False, 1), (True, 0.998)])
def test_a_master_copy_keeps_steps_that_a_half_type_loses(multi_precision, expected):
    w = weight(np.ones(2), "float16")
    trainer = optimizer.SGD(5e-5, [w], multi_precision=multi_precision)
    for _ in range(20):
        descend(trainer, w)
    assert w.tolist() == [np.float16(expected)] * 2
    w.set_value(np.full(2, 8, np.float16))
    descend(trainer, w)
    assert w.tolist() == [8, 8]


CLIPS = [
    (nn.ClipGradByValue(2, -1), [2, -1], [2]),
    (nn.ClipGradByNorm(6), [3, -4], [6]),
    (nn.ClipGradByGlobalNorm(6.5), [1.5, -2], [6]),
]


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize(("clip", "first", "second"), CLIPS)
def test_clipping(clip, first, second, dynamic, request):
    program = None if dynamic else request.getfixturevalue("program")
    weights = [weight(np.zeros(2)), weight(np.zeros(1)), weight(np.zeros(1), need_clip=False)]
    gradients = [paddle.to_tensor(g, "float32") for g in ([3, -4], [12], [99])]
    optimizer.SGD(1, weights, grad_clip=clip).apply_gradients(zip(weights, gradients, strict=True))
    if not dynamic:
        static.Executor().run(static.default_startup_program())
        weights = static.Executor().run(program, fetch_list=weights)
    assert [(-np.array(w)).tolist() for w in weights] == [first, second, [99]]


def test_clipping_functions_change_the_gradients():
    weights = [weight(np.zeros(2)), weight(np.zeros(1)), weight(np.zeros(1))]
    weights[0].grad, weights[1].grad = paddle.to_tensor([3.0, -4]), paddle.to_tensor([12.0])
    assert nn.utils.clip_grad_norm_(weights, 6.5).item() == pytest.approx(13)
    nn.utils.clip_grad_value_(weights, 1.75)
    assert weights[0].grad.tolist() == pytest.approx([1.5, -1.75])
    weights[1].grad = paddle.to_tensor([np.nan])
    with pytest.raises(RuntimeError, match="norm is nan"):
        nn.utils.clip_grad_norm_(weights, 1, error_if_nonfinite=True)


def small_model():
    """The middle layer is never used, so it has no state."""
    layers = nn.LayerList([nn.Linear(1, 1), nn.Linear(2, 3), nn.Linear(1, 1)])
    schedule = optimizer.lr.StepDecay(0.1, 1, 0.5)
    return layers, schedule, optimizer.Adam(schedule, parameters=layers.parameters())


def step(layers, schedule, trainer):
    descend(trainer, *layers[0].parameters(), *layers[2].parameters())
    schedule.step()


def test_saved_state_does_not_depend_on_generated_names():
    first, second = small_model(), small_model()
    step(*first)
    second[0].set_state_dict(first[0].state_dict())
    second[2].set_state_dict(first[2].state_dict())
    step(*first)
    step(*second)
    for x, y in zip(first[0].parameters(), second[0].parameters(), strict=True):
        assert x.tolist() == y.tolist()


def test_a_deep_copy_trains_alike():
    first = small_model()
    step(*first)
    second = copy.deepcopy(first)
    step(*first)
    step(*second)
    assert first[0][0].weight.item() == second[0][0].weight.item()


def test_a_repeated_step_skips_the_checks_of_its_arguments(monkeypatch):
    w = weight()
    trainer = optimizer.AdamW(parameters=[w], amsgrad=True, grad_clip=nn.ClipGradByGlobalNorm(1))
    descend(trainer, w)
    monkeypatch.setattr(Operation, "_parse", mock.Mock())
    descend(trainer, w)
    assert not Operation._parse.called


def test_state_has_paddles_keys_and_powers():
    w = weight(name="w")
    trainer = optimizer.Adam(parameters=[w])
    descend(trainer, w)
    state = trainer.state_dict()
    assert list(state) == ["w_moment1_0", "w_moment2_0", "w_beta1_pow_acc_0", "w_beta2_pow_acc_0"]
    assert state["w_beta1_pow_acc_0"].tolist() == [pytest.approx(0.81)]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"w_velocity_0": np.ones(5)}, r"'w_velocity_0' must have shape \[2, 3\], but has \[5\]"),
        ({"w_moment1_0": START}, "'w_moment1_0' is not state of this optimizer"),
        ({"other_velocity_0": START}, "cannot tell which parameters"),
    ],
)
def test_state_that_does_not_fit_changes_nothing(state, message):
    w = weight(name="w")
    trainer = optimizer.Momentum(parameters=[w])
    descend(trainer, w)
    with pytest.raises(ValueError, match=message):
        trainer.set_state_dict(state)
    assert_close(trainer.state_dict()["w_velocity_0"].numpy(), 2 * START)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (AttributeError, {"parameters": None}),
        (TypeError, {"parameters": [1]}),
        (TypeError, {"grad_clip": 1.0}),
        (TypeError, {"weight_decay": "0.1"}),
        (TypeError, {"learning_rate": "0.1"}),
        (ValueError, {"beta1": 1}),
    ],
)
def test_bad_settings_name_the_line(kind, settings):
    with pytest.raises(kind, match=r"test_optimizers\.py:\d+: Adam"):
        optimizer.Adam(**{"parameters": [], **settings})


def test_a_changed_setting_and_a_regularizer_of_ones_own_take_effect():
    class Push(WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return grad

    w = weight(START)
    trainer = optimizer.SGD(1.0, [{"params": [w]}])
    trainer.regularization, trainer._grad_clip = Push(), nn.ClipGradByValue(0.5)
    w.grad = paddle.to_tensor(START)
    trainer.step()
    assert_close(w.numpy(), START - 2 * START.clip(-0.5, 0.5))


def test_a_program_may_feed_the_betas(program):
    w, beta = weight(START), static.data("beta", [1])
    optimizer.Adam(0.25, beta, beta).minimize(w.sum())
    (executor := static.Executor()).run(static.default_startup_program())
    for _ in range(2):
        (found,) = executor.run(None, {"beta": np.float32([0.5])}, [w])
    assert_close(found, START - 0.5)  # unbiased steps along a constant gradient are the rate


def quasi_newton(start, **settings):
    w = weight(start, "float64")
    trainer = optimizer.LBFGS(parameters=[w], **settings)

    def closure():
        w.grad = paddle.to_tensor(rosen_der(w.numpy()))
        return paddle.to_tensor(rosen(w.numpy()))

    return w, trainer, lambda: trainer.step(closure)


@pytest.mark.parametrize("decay", [None, 0.5])
def test_lbfgs_reaches_the_bottom_of_rosenbrocks_valley(decay):
    settings = {"max_iter": 60, "history_size": 4, "tolerance_change": 1e-14, "weight_decay": decay}
    w, _, take = quasi_newton([-1.25, 1], line_search_fn="strong_wolfe", **settings)
    assert take().item() == rosen([-1.25, 1])
    assert rosen_der(w.numpy()) + (decay or 0) * w.numpy() == pytest.approx([0, 0], abs=1e-5)


def test_lbfgs_goes_on_from_a_checkpoint(tmp_path):
    w, trainer, take = quasi_newton([0.5, 0.5], learning_rate=0.1, max_iter=3)
    take()
    paddle.save(trainer.state_dict(), tmp_path / "state.pdopt")
    twin, second, take_too = quasi_newton(w.numpy(), learning_rate=0.1, max_iter=3)
    second.set_state_dict(paddle.load(tmp_path / "state.pdopt"))
    assert take().item() == take_too().item() > rosen(w.numpy())
    assert w.tolist() == twin.tolist()
