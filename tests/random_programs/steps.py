"""The steps of random programs. Each writes an expression, which may turn out to be invalid.

A step takes the `Writer` and its first operand, which prints as its name.
"""

import math

FLOATS = ["float32"] * 5 + ["float64"] * 3 + ["float16", "bfloat16"]
DTYPES = FLOATS * 2 + [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "complex64",
    "complex128",
]

_UNARY = """
    -X | X.abs() | X.floor() | X.round() | X.sign() | X.tanh() | X.sin() | X.cos() | X.erf()
    | X.tan() | X.atan() | X.clip(-4, 4).sinh() | X.tanh().acos()
    | X.clip(-4, 4).exp() | X.clip(-4, 4).expm1() | X.abs().sqrt() | (X.abs() + 0.5).log()
    | X.abs().log2() | X.abs().log10()
    | X.abs().log1p() | X.clip(-4, 4).i0() | X.clip(-4, 4).i1() | X.i0e() | X.i1e()
    | (X.tanh() * 0.9).erfinv() | (X.abs() + 3).lgamma() | (X.abs() + 2).digamma()
    | F.relu(X) | F.gelu(X) | F.sigmoid(X) | F.softplus(X) | X * 3 + 1 | X * 0.5 | X * 1 | X / 4
    | X * X | ~X | X.detach() | X.clone() | X.isnan() | X > 0 | X.clip(-1, 1) | X.real() | X.imag()
    | X.conj() | paddle.zeros_like(X) + X | X.tril() | X.flatten() | X.diagonal() | X.squeeze()
"""
_BINARY = """
    X + Y | X + Y | X - Y | X * Y | X * Y | X / (Y.abs() + 1) | X // (Y.abs().clip(0, 9) + 1)
    | X % (Y.abs().clip(0, 9) + 1) | (X.abs() + 0.5) ** Y.clip(0, 3) | X.maximum(Y) | X.minimum(Y)
    | X == Y | X != Y | X < Y | X >= Y | X & Y | X.bitwise_or(Y) | X ^ Y | X << (Y & 3)
    | X >> (Y & 3) | paddle.where(X > Y, X, Y * 2) | X.copysign(Y + 0.3) | paddle.complex(X, Y)
"""


def _from(table):
    choices = [text.strip() for text in table.split("|")]

    def step(w, x):
        text = w.choice(choices).replace("X", str(x))
        return text.replace("Y", str(w.partner(x))) if "Y" in text else text

    return step


def reduced(w, x):
    name = w.choice(["sum", "sum", "mean", "mean", "max", "min", "logsumexp", "any", "var", "prod"])
    source = f"({x}.tanh() * 0.1 + 1)" if name == "prod" else x
    return f"{source}.{name}({w.axes(x)}, keepdim={w.chance(0.6)})"


def regrouped(w, x):
    factors = [f for size in x.shape for f in ([2, size // 2] if size % 2 == 0 else [size])]
    a, b = sorted(w.randint(0, len(factors)) for _ in range(2))
    shape = [math.prod(part) for part in (factors[:a], factors[a:b], factors[b:])]
    shape[w.randrange(3)] = -1
    return f"{x}.reshape({shape})"


def window(w, x):
    choices = [":", ":", "::2", "::-1", "-2:", "1:", "1:-1:3", ":1", "5::-2", "0", "-1", "None"]
    return f"[{', '.join(w.choice(choices) for _ in range(w.randint(1, max(x.ndim, 1))))}]"


def overwritten(w, x):
    index = window(w, x)
    return f"paddle.static.setitem({x}.clone(), np.s_{index}, {w.partner(x, True)}{index})"


def positions(w, size, shape):
    return f"({w.feed(shape, 'int64')} % {size})"


def indexed(w, x):
    axis = w.axis(x)
    shape = [w.size() if k == axis else size for k, size in enumerate(x.shape)]
    many, few = (positions(w, x.shape[axis], s) for s in (shape, [shape[axis]]))
    return w.choice(
        [
            f"{x}.gather({few}, {axis})",
            f"{x}.take_along_axis({many}, {axis})",
            f"{x}.index_add({few}, {axis}, {w.feed(shape, x.dtype)})",
            f"{x}.put_along_axis({many}, {w.feed(shape, x.dtype)}, {axis})",
        ]
    )


def product(w, x):
    turned, size = w.chance(0.3), w.size()
    matrix = [size, x.shape[-1]] if turned else [x.shape[-1], size]
    y = w.feed([*(x.shape[:-2] if w.chance(0.3) else []), *matrix], x.dtype)
    return f"paddle.matmul({x}, {y}, transpose_y={turned}) / 4"


def _image_rank(x):
    if x.ndim not in (3, 4, 5):
        raise ValueError("it is no batch of images")
    return x.ndim - 2


def convolved(w, x):
    rank, channels = _image_rank(x), x.shape[1]
    groups = w.choice([1, 1, channels or 1, math.gcd(channels, 2)])
    kernel = [w.choice([1, 2, 3, 3, 3, 5])] * rank
    results = groups * w.choice([1, 2, 3, 8, 32][: 5 if groups < 3 else 2])
    options = f"stride={w.choice([1, 1, 2])}, padding={w.choice([0, 1, 1, 2])}, groups={groups}"
    options += f", dilation={w.choice([1, 1, 1, 2])}"
    if w.chance(0.25):
        weight = w.feed([channels, results // groups, *kernel], x.dtype)
        return f"F.conv{rank}d_transpose({x}, {weight}, {options}) / 4"
    weight = w.feed([results, channels // groups, *kernel], x.dtype)
    return f"F.conv{rank}d({x}, {weight}, {options}) / 4"


def pooled(w, x):
    sizes = w.choice([2, 3]), w.choice([1, 2]), w.choice([0, 1])
    return f"F.{w.choice(['max', 'avg'])}_pool{_image_rank(x)}d({x}, *{sizes})"


def attended(w, x):
    keys, values = (w.feed([*x.shape[:-2], 40, x.shape[-1]], x.dtype) for _ in range(2))
    return f"F.softmax({x} @ {keys}.mT / 4) @ {values}"


def inverted(w, x):
    eye = f"paddle.eye({x.shape[-2]}, dtype={x.dtype!r})"
    return f"paddle.linalg.inv({x}.tanh() @ {x}.tanh().mT / {x.shape[-1]} + {eye})"


def reinterpreted(w, x):
    """The bits of a NaN and the sign of a zero are left open, so neither is shown."""
    return f"(paddle.where({x} == {x}, {x}, 1.0) + 0.0).view({x.dtype.replace('float', 'int')!r})"


def branched(w, x):
    flag = f"{w.feed([], 'int32')} > 0"
    return f"paddle.static.nn.cond({flag}, lambda: {w.inner(x, x)}, lambda: {w.inner(x, x)})"


def looped(w, x):
    turns, name = f"{w.feed([], 'int32')} % 4", f"c{w.randrange(10**6)}"
    turn = f"lambda k, {name}: (k - 1, {w.inner(x, name)})"
    return f"paddle.static.nn.while_loop(lambda k, _: k > 0, {turn}, [{turns}, {x}])[1]"


def differentiated(w, x):
    """The sum with zeros stands in where the result does not depend on the source."""
    source = w.source_of(x)
    return f"paddle.static.gradients(({x} * {x}).sum() + {source}.sum() * 0, {source})[0]"


# Each with its weight.
STEPS = {
    _from(_UNARY): 12,
    _from(_BINARY): 14,
    reduced: 8,
    regrouped: 2,
    overwritten: 1,
    indexed: 3,
    product: 4,
    convolved: 6,
    pooled: 3,
    attended: 1,
    inverted: 0.3,
    reinterpreted: 0.3,
    branched: 1,
    looped: 1,
    differentiated: 2,
    lambda w, x: f"{x}{window(w, x)}": 4,
    # The lanes past the end of a row divide zero by zero.
    lambda w, x: f"{x} / {w.feed(x.shape, x.dtype, 'plain')}": 2,
    lambda w, x: f"{x}.cast({w.choice(DTYPES)!r})": 3,
    lambda w, x: f"{x}.transpose({w.sample(range(x.ndim), x.ndim)})": 4,
    lambda w, x: f"{x}.unsqueeze(0).expand({[w.choice([2, 3]), *[-1] * x.ndim]})": 1,
    lambda w, x: f"{x}.tile({[w.choice([1, 2]) for _ in x.shape]})": 0.5,
    lambda w, x: f"{x}.roll({w.randint(-3, 3)}, {w.axis(x)})": 0.5,
    lambda w, x: f"F.pad({x}, {[w.choice([0, 0, 1, 2]) for _ in x.shape * 2]}, value=1)": 1,
    lambda w, x: f"paddle.concat([{x}, {w.partner(x, True)}], {w.axis(x)})": 2,
    lambda w, x: f"{x} - {x}.mean({w.axes(x)}, keepdim=True)": 2,
    lambda w, x: f"F.{w.choice(['softmax', 'log_softmax'])}({x}, {w.axis(x)})": 2,
    lambda w, x: f"F.layer_norm({x}, {x.shape[-1:]}, epsilon=0.5)": 1,
    lambda w, x: f"paddle.matmul({x}, {x}, transpose_{w.choice('xy')}=True) / 8": 1,
    lambda w, x: f"{x}.{w.choice(['cumsum', 'logcumsumexp', 'sort', 'argmax'])}({w.axis(x)})": 3,
    lambda w, x: f"({x}.tanh() * 0.1 + 1).cumprod({w.axis(x)})": 0.5,
    lambda w, x: f"paddle.cummax({x}, {w.axis(x)})[{w.randrange(2)}]": 0.5,
    lambda w, x: f"{x}.argsort({w.axis(x)}, descending={w.chance(0.5)})": 0.5,
    lambda w, x: f"{x}.topk({w.choice([1, 2, 5])}, {w.axis(x)})[{w.randrange(2)}]": 0.5,
    lambda w, x: f"{x}.flip({w.axes(x)})": 0.5,
    lambda w, x: f"paddle.stack([{x}, {w.partner(x, True)}], {w.axis(x)})": 0.5,
    lambda w, x: f"{x}.unfold({w.axis(x)}, {w.choice([2, 3])}, {w.choice([1, 2])})": 0.5,
    lambda w, x: f"paddle.searchsorted({w.feed([w.size()], x.dtype, 'coarse')}.sort(), {x})": 0.5,
    lambda w, x: f"{x}[{w.feed(x.shape[: w.randint(1, 2)], 'bool')}]": 1,
}
