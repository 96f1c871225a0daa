"""Complex tensors through the operators, `paddle.fft` and `paddle.signal`, with gradients."""

import numpy as np

from against_paddle.cases import case, paddle

F = paddle.nn.functional
INDEX = np.array([2, 0, 2])
MASK = np.array([[True, False, True], [False, False, True]])


def draw(rng, shape, dtype):
    values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return np.asarray(values if np.dtype(dtype).kind == "c" else values.real, dtype)


def compare(subject, function, *shapes, dtype="complex128", slopes=True, differs=None):
    """A shape may be a pair of a shape and its own dtype."""

    @case(subject, differs)
    def run(rng):
        typed = [x if x and isinstance(x[-1], str) else (x, dtype) for x in shapes or [(2, 3)]]
        inputs = [paddle.to_tensor(draw(rng, *x), stop_gradient=not slopes) for x in typed]
        y = function(*inputs)
        if not slopes:
            return y
        seed = paddle.to_tensor(draw(rng, y.shape, y.numpy().dtype))
        return y, paddle.grad([y], inputs, [seed])


def each(names, *shapes, home=paddle, **options):
    for name in names.split():
        compare(name, lambda *x, name=name: getattr(home, name)(*x), *shapes, **options)


def constant(array):
    return paddle.to_tensor(array)


each("abs angle conj real imag as_real sgn neg reciprocal square sqrt expm1 sum mean trace")
each("log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh atanh")
each("tril triu diag diagonal flatten t clone nansum cumsum")
each("hardswish", home=F)
# Paddle's complex128 has only single precision in these.
each("exp stanh", dtype="complex64")
each("sigmoid log_sigmoid silu softplus", home=F, dtype="complex64")
compare("vector_norm", lambda z: paddle.linalg.vector_norm(z, 3, 1), dtype="complex64")
for options in ({"slopes": False}, {"differs": "Paddle's gradient is not that of its result"}):
    each("acosh prod", **options)
    each("softsign", home=F, **options)
    each("pow", (2, 3), (3,), **options)
compare("norm", lambda z: paddle.linalg.norm(z, "fro", [0, 1]), differs="Paddle omits the `abs`")
each("isnan isinf isfinite isreal sign round logical_not all any nonzero ones_like", slopes=False)
each("add subtract multiply divide kron", (2, 3), (3,))
each("add multiply divide", (2, 3), ((3,), "float64"))
each("dot outer inner cross", (3,), (3,))
each("matmul mm", (2, 3), (3, 2))
each("complex polar", (2, 3), (3,), dtype="float64")
each("angle conj as_complex", (3, 2), dtype="float64")
each("equal not_equal less_than greater_equal isclose logical_xor", (3,), (3,), slopes=False)
each("remainder", (3,), (3,), slopes=False)

for subject, function in {
    "scale": lambda z: paddle.scale(z, 2.0, 1.0),
    "pow": lambda z: z**2.5 + z**-1,
    "numbers": lambda z: (1j - z) * (2 + 1j) / 3 + 2j / z,
    "cumprod": lambda z: paddle.cumprod(z, 1),
    "cast": lambda z: z.astype("float64"),
    "getitem": lambda z: z[1:, 1::-1] * z[:, constant(INDEX[:2])],
    "masked_select": lambda z: paddle.masked_select(z, constant(MASK)),
    "masked_fill": lambda z: paddle.masked_fill(z, constant(MASK), 2.0),
    "where": lambda z: paddle.where(constant(MASK), z, z * z),
    "gather": lambda z: paddle.gather(z, constant(INDEX), 1),
    "index_select": lambda z: paddle.index_select(z, constant(INDEX), 1),
    "index_put": lambda z: paddle.index_put(z, (constant([1]),), z[:1] * 2j, True),
    "embedding": lambda z: F.embedding(constant(INDEX), z.T),
    "roll": lambda z: paddle.roll(z, 1, 1).flip(0).tile([2, 1]),
    "concat": lambda z: paddle.stack(paddle.concat([z, z * z], 1).unbind(1)),
    "pad": lambda z: F.pad(z[None], [2, 1], "reflect", data_format="NCL"),
    "fold": lambda z: F.fold(z.reshape([1, 2, 3]), [1, 4], [1, 2]),
    "einsum": lambda z: paddle.einsum("ij,kj->ik", z, z * 1j),
    "matmul": lambda z: paddle.matmul(z, z, transpose_x=True),
    "diff": lambda z: paddle.diff(z),
}.items():
    compare(subject, function)


@case("creation")
def creation(rng):
    z = paddle.to_tensor([1, 2j])
    filled = paddle.full([2], 1 + 2j), paddle.full([2], 1j, "complex64"), paddle.full_like(z, 3j)
    return z, filled, paddle.eye(2, dtype="complex64"), paddle.assign(np.array([1j])), z.tolist()


@case("in place")
def in_place(rng):
    z = paddle.to_tensor(draw(rng, (2, 3), "complex64"))
    z[0, 1:], z[1, 0] = 2j, 3
    z.add_(z.conj() * 2j).exp_().scale_(2.0)
    return z, z.clone().fill_(2), z.clone().zero_()


@case("views")
def views(rng):
    z = paddle.to_tensor(draw(rng, (2, 3), "complex64"))
    pairs, flat = z.as_real(), z.view("float32")
    z.imag()[1], z.real()[:, 0] = 7, 8
    pairs.as_complex()[0, 1] = 1j
    return z, pairs, flat, flat.view("complex64"), z.imag().strides, z[1].imag().offset


for prefix in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    given = "float64" if prefix in ("rfft", "ihfft") else "complex128"
    for suffix, arguments in [
        ("", {}),
        ("", {"n": 7, "dim": 1, "norm": "ortho"}),
        ("2", {"s": (2, 6), "norm": "forward"}),
        ("n", {"s": (3, 4), "dim": (2, 0)}),
    ]:
        name = prefix + suffix
        compare(
            name,
            lambda x, name=name, given=arguments: getattr(paddle.fft, name)(x, **given),
            (3, 4, 5),
            dtype=given,
        )
each("fft irfft hfftn fftshift ifftshift", (3, 4), home=paddle.fft, dtype="float32")
each("fft rfft", (3, 4), home=paddle.fft, dtype="int64", slopes=False)


@case("fftfreq")
def frequencies(rng):
    return [
        function(*arguments)
        for function in (paddle.fft.fftfreq, paddle.fft.rfftfreq)
        for arguments in ((1,), (5, 0.25), (8, 2, "float64"))
    ]


for axis in (0, -1):
    compare("frame", lambda x, axis=axis: paddle.signal.frame(x, 3, 2, axis), (6, 2, 7))
    compare("overlap_add", lambda x, axis=axis: paddle.signal.overlap_add(x, 2, axis), (3, 4, 3))

TAPER = np.hanning(8)[1:-1]
for given, options in [
    ("float64", {}),
    ("float64", {"hop_length": 3, "center": False, "normalized": True, "onesided": False}),
    ("complex128", {"pad_mode": "constant", "win_length": 5}),
]:
    compare("stft", lambda x, how=options: paddle.signal.stft(x, 8, **how), (2, 21), dtype=given)
compare("stft", lambda x, w: x.stft(9, 2, 6, w), (21,), (6,), dtype="float64")
for bins, options in [
    (5, {}),
    (5, {"normalized": True, "length": 7}),
    (8, {"onesided": False}),
    (8, {"onesided": False, "return_complex": True, "hop_length": 3}),
]:
    compare(
        "istft",
        lambda x, how=options: x.istft(8, win_length=6, window=constant(TAPER), **how),
        (2, bins, 6),
    )
compare("istft", lambda x: paddle.signal.istft(x, 6, 2, center=False), (4, 5))
