"""Every optimizer: its weights and its state after some steps, in both modes."""

import numpy as np

from against_paddle.cases import case, paddle

nn, optimizer, regularizer = paddle.nn, paddle.optimizer, paddle.regularizer
STEPS = 7  # RAdam adapts from the sixth


def weights(rng, dtype="float32", **second):
    def weight(shape, **attr):
        start = nn.initializer.Assign(rng.normal(size=shape).astype(dtype))
        return paddle.create_parameter(
            shape, dtype, attr=paddle.ParamAttr(initializer=start, **attr)
        )

    return [weight([2, 3], name="w"), weight([3], name="b", **second)]


def loss_of(w, b, x):
    return (paddle.matmul(x, w) + b - 0.5).square().mean()


def train(trainer, w, b, rng, steps=STEPS):
    for _ in range(steps):
        loss_of(w, b, paddle.to_tensor(rng.normal(size=(4, 2)), w.dtype)).backward()
        trainer.step()
        trainer.clear_grad()


def rule(name, differs=None, static=True, static_differs=None, **settings):
    settings = {"learning_rate": 0.05, **settings}

    @case(name, differs)
    def dygraph(rng):
        w, b = weights(rng)
        trainer = getattr(optimizer, name)(parameters=[w, b], **settings)
        train(trainer, w, b, rng)
        return w, b, trainer.state_dict()

    def in_a_program(rng):
        paddle.enable_static()
        main, startup = paddle.static.Program(), paddle.static.Program()
        with (
            paddle.static.program_guard(main, startup),
            paddle.static.scope_guard(paddle.static.Scope()),
        ):
            loss = loss_of(*weights(rng), paddle.static.data("x", [4, 2]))
            getattr(optimizer, name)(**settings).minimize(loss)
            executor = paddle.static.Executor()
            executor.run(startup)
            feeds = rng.normal(size=(STEPS, 4, 2)).astype("float32")
            return [executor.run(main, {"x": x}, [loss]) for x in feeds]

    if static:
        case(f"{name}.static", static_differs)(in_a_program)


# Exact in float32, to which Paddle rounds them. Else `1 - beta2` differs in its fifth digit.
BETAS = {"beta1": 0.875, "beta2": 0.96875}

rule("SGD")
rule("SGD", weight_decay=regularizer.L1Decay(0.1))
rule("SGD", static=False, grad_clip=nn.ClipGradByValue(0.3))  # Paddle has it in dygraph only
rule("Momentum", weight_decay=0.1, grad_clip=nn.ClipGradByNorm(0.5))
rule("Momentum", momentum=0.5, use_nesterov=True, weight_decay=regularizer.L1Decay(0.1))
rule("Momentum", static=False, rescale_grad=0.5, differs="Paddle ignores rescale_grad")
rule("Adam")
rule("Adam", **BETAS, epsilon=0.01, weight_decay=0.1, grad_clip=nn.ClipGradByGlobalNorm(0.5))
rule("Adam", **BETAS, amsgrad=True)
rule("AdamW")
rule(
    "AdamW", **BETAS, weight_decay=0.3, amsgrad=True, apply_decay_param_fun=lambda name: name == "w"
)
rule("Adam", **BETAS, static=False, use_multi_tensor=True, lazy_mode=True, multi_precision=True)
rule("Momentum", static=False, use_multi_tensor=True, weight_decay=0.1)
rule("Adamax")
rule("Adamax", **BETAS, epsilon=0.01, weight_decay=0.1)
rule("NAdam")
rule("NAdam", **BETAS, epsilon=0.01, momentum_decay=0.25, weight_decay=0.1)
rule("RAdam", **BETAS, epsilon=0.01, weight_decay=0.1)
rule("Lamb")
rule("Lamb", **BETAS, lamb_weight_decay=0.2, exclude_from_weight_decay_fn=lambda x: x.name == "b")
rule("Lamb", **BETAS, lamb_weight_decay=0.0, always_adapt=True)
rule("Adagrad")
rule("Adagrad", epsilon=0.01, initial_accumulator_value=0.5, weight_decay=0.1)
rule("Adadelta")
rule("Adadelta", epsilon=0.01, rho=0.75, weight_decay=0.1)
rule("RMSProp")
rule("RMSProp", rho=0.75, epsilon=0.01, momentum=0.5, centered=True, weight_decay=0.1)
rule("ASGD")
rule("ASGD", batch_num=3, weight_decay=0.1, static_differs="Paddle's two modes disagree")
rule("Rprop")
rule("Rprop", learning_rate_range=(0.03, 0.08), etas=(0.25, 1.5))


EVERY = "SGD Momentum Adam AdamW Adamax NAdam RAdam Lamb Adagrad Adadelta RMSProp ASGD Rprop"


def in_every_way(name):
    kind = getattr(optimizer, name)
    betas = BETAS if "Adam" in name or name == "Lamb" else {}

    @case(f"{name}.clipped")
    def clipped(rng):
        w, b = weights(rng, need_clip=False)
        clip = nn.ClipGradByGlobalNorm(0.25)
        train(kind(0.05, parameters=[w, b], grad_clip=clip, **betas), w, b, rng, 4)
        return w, b

    @case(f"{name}.resumed")
    def resumed(rng):
        w, b = weights(rng)
        train(first := kind(0.05, parameters=[w, b], **betas), w, b, rng, 3)
        with paddle.utils.unique_name.guard():  # Paddle needs the moments' names to repeat
            second = kind(0.05, parameters=[w, b], **betas)
            second.set_state_dict(first.state_dict())
            train(second, w, b, rng, 4)
        return w, b, sorted(second.get_opti_var_name_list())


for name in EVERY.split():
    in_every_way(name)


def mastered(name, **settings):
    @case(f"{name}.multi_precision")
    def the_master_takes_the_steps_of_float32(rng):
        """Paddle has half types only on GPUs. The gradients here are exact in float16."""
        is_half = paddle.__name__ == "oarlock"
        w = paddle.to_tensor([1.0, -2.5], "float16" if is_half else "float32", stop_gradient=False)
        kind = getattr(optimizer, name)
        trainer = kind(1e-4, parameters=[w], multi_precision=is_half, **settings)
        for gradient in rng.integers(-9, 9, (4, 2)):
            (w * paddle.to_tensor(gradient / 8, w.dtype)).sum().backward()
            trainer.step()
            trainer.clear_grad()
        return trainer.state_dict()["master_weights"][w.name] if is_half else w


for name in ("SGD", "Momentum", "Adam", "AdamW", "ASGD"):
    mastered(name, weight_decay=0.5)
mastered("Lamb")
mastered("Rprop")


@case("Optimizer")
def settings_that_scripts_change(rng):
    w, b = weights(rng)
    trainer = optimizer.Momentum(0.05, parameters=[w, b])
    train(trainer, w, b, rng, 1)
    trainer._momentum, trainer._grad_clip = 0.5, nn.ClipGradByValue(0.3)
    trainer.set_lr(0.2)
    train(trainer, w, b, rng, 2)
    added = trainer.append_regularization_ops([(w, w * 2)], regularizer.L1Decay(0.5))
    return w, b, dict(trainer._accumulators["velocity"]), added


@case("WeightDecayRegularizer")
def a_regularizer_of_ones_own(rng):
    class Cubic(regularizer.WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return param.detach() ** 3 * 0.1

    w, b = weights(rng)
    train(optimizer.SGD(0.05, [w, b], Cubic()), w, b, rng, 3)
    return w, b


def betas_as_tensors(beta1, beta2, differs=None):
    @case("Adam.tensors", differs)
    def run(rng):
        (w, b), given = weights(rng), map(paddle.to_tensor, (beta1, beta2, 0.01))
        train(optimizer.Adam(0.05, *given, [w, b]), w, b, rng, 3)
        return w, b


betas_as_tensors(0.9, 0.999)
betas_as_tensors(0.5, 0.75, "Paddle starts the powers from the default betas")


def groups(name, **own):
    @case(name)
    def with_groups_and_a_schedule(rng):
        (w, b), schedule = weights(rng), optimizer.lr.StepDecay(0.1, 1, 0.5)
        decay = "lamb_weight_decay" if name == "Lamb" else "weight_decay"
        listed = [{"params": [w]}, {"params": [b], "learning_rate": 0.5, decay: 0.2, **own}]
        trainer = getattr(optimizer, name)(schedule, parameters=listed)
        for _ in range(2):
            train(trainer, w, b, rng, 2)
            schedule.step()
        return w, b, trainer.get_lr()

    @case(name)
    def with_attributes(rng):
        w, b = weights(rng, learning_rate=2.0, regularizer=regularizer.L2Decay(0.3))
        train(getattr(optimizer, name)(0.05, parameters=[w, b]), w, b, rng, 4)
        return w, b


for name in ("SGD", "ASGD", "Adagrad", "Adamax", "NAdam", "RAdam"):
    groups(name)
groups("Momentum", momentum=0.5)
groups("Adam", beta1=0.5)
groups("AdamW", beta1=0.5)
groups("RMSProp", rho=0.5)
groups("Adadelta", rho=0.5)
groups("Lamb", beta1=0.5)


def quasi_newton(differs=None, **settings):
    @case("LBFGS", differs)
    def rosenbrock(rng):
        (w, b), seen = weights(rng, "float64"), []
        trainer = optimizer.LBFGS(parameters=[w, b], **settings)

        def closure():
            trainer.clear_grad()
            loss = (3 * (w - b.square()).square() + (1 - b).square()).sum()
            loss.backward()
            seen.append(float(loss))
            return loss

        returned = [float(trainer.step(closure)) for _ in range(2)]
        state = trainer.state_dict()["state"]
        floats = [np.float32(x) for x in (returned, seen, w.numpy(), b.numpy(), state["d"].numpy())]
        return floats, state["n_iter"], state["func_evals"], len(state["old_sk"])


quasi_newton(learning_rate=0.25, max_iter=4)
quasi_newton(learning_rate=0.5, max_iter=8, max_eval=5, history_size=2)
quasi_newton(max_iter=5, line_search_fn="strong_wolfe")
quasi_newton(learning_rate=2**-8, max_iter=4, max_eval=30, line_search_fn="strong_wolfe")
quasi_newton(learning_rate=64, max_iter=4, max_eval=30, line_search_fn="strong_wolfe")
quasi_newton(tolerance_grad=0.1, line_search_fn="strong_wolfe")
quasi_newton(max_iter=2, weight_decay=0.5, differs="Paddle ignores weight_decay")
quasi_newton(max_iter=2, grad_clip=nn.ClipGradByValue(0.5), differs="Paddle ignores grad_clip")
