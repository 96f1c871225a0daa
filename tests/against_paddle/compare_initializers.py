"""Every initializer, and `nn.utils`. Random ones are compared by the moments of many draws."""

import numpy as np

from against_paddle.cases import case, gradients, paddle, seeded, tensor

nn = paddle.nn


def made(name, shape, *args, **options):
    initializer = getattr(nn.initializer, name)(*args, **options)
    return paddle.create_parameter(shape, "float32", default_initializer=initializer).numpy()


def exact(name, *args, **options):
    case(name)(lambda rng: made(name, *args, **options))


exact("Constant", [2, 3], 0.25)
exact("ConstantInitializer", [], value=-2)
exact("Assign", [2, 2], [[1.0, 2.0], [3.0, 4.0]])
exact("NumpyArrayInitializer", [3], np.arange(3, dtype="float32"))
exact("Dirac", [3, 2, 3])
exact("Dirac", [4, 3, 2, 3], groups=2)
exact("Dirac", [2, 2, 3, 1, 3])
exact("TruncatedNormal", [2], 0.5, 0.0)
for size in (3, 4, 5):
    exact("Bilinear", [2, 1, size, size])


def summary(values):
    """The deviation to a third of an octave, the mean to half of that, and the kind of tails."""
    deviation = values.std()
    kurtosis = ((values - values.mean()) ** 4).mean() / deviation**4
    return round(3 * np.log2(deviation)), round(2 * values.mean() / deviation), bool(kurtosis > 2.5)


MATRIX, KERNEL = [300, 1100], [130, 60, 7, 7]


def random(name, *args, **options):
    case(name)(lambda rng: [summary(made(name, x, *args, **options)) for x in (MATRIX, KERNEL)])


random("Normal", 1.0, 2.0)
random("NormalInitializer", loc=-1.0, scale=0.5, seed=3)
random("Uniform")
random("UniformInitializer", 0.0, 3.0, seed=3)
random("TruncatedNormal", std=0.25)
random("TruncatedNormal", 1.0, 2.0, a=0.0, b=3.0)
random("TruncatedNormalInitializer", 0.0, 4.0, seed=3)
random("XavierInitializer", uniform=False, gain=2.0)
random("MSRAInitializer", fan_in=8)
for law in ("Normal", "Uniform"):
    random(f"Xavier{law}")
    random(f"Xavier{law}", fan_in=5, fan_out=27, gain=2.0)
    random(f"Kaiming{law}")
    random(f"Kaiming{law}", mode="fan_out")
    random(f"Kaiming{law}", 16, negative_slope=1.0, nonlinearity="leaky_relu")


def filling(name, *args, **options):
    @case(f"init.{name}")
    def run(rng):
        tensors = [paddle.zeros(x) for x in (MATRIX, KERNEL)]
        for x in tensors:
            getattr(nn.init, name)(x, *args, **options)
        return [summary(x.numpy()) for x in tensors]


filling("uniform_", -1.0, 3.0)
filling("normal_", 1.0, 0.5)
filling("trunc_normal_", std=2.0)
for law in ("normal", "uniform"):
    filling(f"xavier_{law}_", gain=2.0)
    filling(f"kaiming_{law}_")
    filling(f"kaiming_{law}_", 1.0, "fan_out")


@case("Orthogonal")
def rows_or_columns(rng):
    wide, tall = made("Orthogonal", [2, 3, 2], 2.0).reshape(2, 6), made("Orthogonal", [5, 3])
    return (wide @ wide.T).round(4) + 1, (tall.T @ tall).round(4) + 1


@case("calculate_gain")
def gains(rng):
    names = "linear conv2d conv3d_transpose sigmoid tanh relu leaky_relu selu"
    return [float(nn.initializer.calculate_gain(x, y)) for x in names.split() for y in (None, 0.5)]


@case("set_global_initializer")
def for_all_layers(rng):
    nn.initializer.set_global_initializer(nn.initializer.Constant(2), nn.initializer.Constant(3))
    try:
        return nn.Linear(1, 2).state_dict(), nn.Conv1D(1, 1, 2).state_dict()
    finally:
        nn.initializer.set_global_initializer(None)


def reparametrized(name, **options):
    @case(name)
    def run(rng):
        layer = seeded(getattr(nn.utils, name)(nn.Conv1D(2, 3, 2), **options), rng)
        y = layer(tensor(rng.normal(size=(1, 2, 4))))
        weights = [x for _, x in sorted(layer.named_parameters())]
        found = [y, gradients(y, weights, rng), {k: x * 1 for k, x in layer.state_dict().items()}]
        if name == "weight_norm":
            found.append(nn.utils.remove_weight_norm(layer).state_dict())
        return found


for dim in (0, 1, None):
    reparametrized("weight_norm", dim=dim)
reparametrized("spectral_norm")
reparametrized("spectral_norm", n_power_iterations=3, eps=1e-6, dim=1)


@case("parameters_to_vector")
def there_and_back(rng):
    first, second = seeded(nn.Linear(2, 3), rng), nn.Linear(2, 3)
    vector = nn.utils.parameters_to_vector(first.parameters())
    nn.utils.vector_to_parameters(vector * 2, second.parameters())
    return vector, second.state_dict()


def clipping(name, *args):
    @case(name)
    def run(rng):
        layer = seeded(nn.Linear(2, 3), rng)
        layer(tensor(rng.normal(size=(4, 2)))).square().sum().backward()
        returned = getattr(nn.utils, name)(layer.parameters(), *args)
        return returned, [x.grad for x in layer.parameters()]


for order in (2.0, 1, 0, float("inf")):
    clipping("clip_grad_norm_", 1.0, order)
clipping("clip_grad_norm_", 1000.0)
clipping("clip_grad_value_", 0.5)
