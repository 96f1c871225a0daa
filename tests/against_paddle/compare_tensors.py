"""Signatures, keywords, and the functions that arrange elements."""

import inspect

import numpy as np

from against_paddle.cases import case, gradients, paddle, tensor

# Each is evaluated with a matrix `m`, vectors `v` and `w`, and a stack of matrices `s`.
CALLS = """
    paddle.hstack([m, m]), paddle.vstack([v, w]), paddle.dstack([m, m])
    paddle.column_stack([m.T, v]), paddle.atleast_3d(v, m), paddle.block_diag([m, v])
    paddle.tensor_split(input=m, indices_or_sections=3, dim=1), m.hsplit([1, 9]), s.dsplit(2)
    s.rot90(3, [2, 0]), paddle.crop(m, [2, -1], [1, 1]), paddle.ravel(s), m.reverse([0])
    paddle.reduce_as(s, v), paddle.pdist(m, 1.5), s.renorm(2, 1, 2.5)
    paddle.baddbmm(s[:, :, :1], s, s.mT, 0.5, 2), paddle.ger(v, w)
    s.diagonal_scatter(m[:2, :3].detach(), 1, 1, 2), m.fill_diagonal_tensor(v[:2].detach(), -1)
    paddle.vander(v, 3, True), paddle.cartesian_prod([v, w]), paddle.combinations(v, 3, True)
    m.unfold(1, 2, 2), m.as_strided([2, 2], [1, 4], 8)
    m.histogram(3), paddle.histogram(v, 2, -2, 2, w, True), m.histogram_bin_edges(4)
    paddle.histogramdd(m.detach().T, [1, 2, 3])
    paddle.logspace(-1, 2, 4, 3), paddle.range(1, 2, 0.3), paddle.triu_indices(3, 4, -1)
    m.detach().view("int16"), m.detach().view("uint8").view("int64")
    paddle.scale(m, 2, 1, act="tanh")
    paddle.hann_window(5), paddle.hamming_window(4, False, 0.6, 0.3), paddle.bartlett_window(1)
    paddle.blackman_window(6, dtype="float64"), paddle.kaiser_window(5, beta=3.0)
    paddle.argmax(input=m, dim=1, keepdims=True), paddle.norm(m, 1, 0, True, None, "float64")
    paddle.addmm_(input=m[:, :3].detach().clone(), x=m.detach(), y=m.detach().T)
    paddle.multiply_(input=v.detach().clone(), other=w.detach())
    paddle.median(input=v), m.median(dim=1), m.median(dim=1, mode="avg")
    m.index_select(1, paddle.arange(2)), m.index_add(0, paddle.arange(3), source=m, alpha=2)
    paddle.is_tensor(obj=m), paddle.is_floating_point(input=m)
"""


def evaluated(text):
    def compare(rng):
        shapes = {"m": (3, 4), "v": (4,), "w": (4,), "s": (2, 3, 4)}
        inputs = {name: tensor(rng.normal(size=shape)) for name, shape in shapes.items()}
        results = eval(text, {"paddle": paddle, **inputs})
        is_smooth = "histogram" not in text
        return results, gradients(results, [*inputs.values()], rng) if is_smooth else None

    return compare


for line in CALLS.strip().splitlines():
    case(line.strip().partition("(")[0].rpartition(".")[2])(evaluated(line.strip()))


case("diagonal_scatter", differs="Paddle gives y no gradient")(
    evaluated("m.diagonal_scatter(v[:3])")
)
case("unfold", differs="Paddle counts one use of each element")(evaluated("v.unfold(0, 2, 1)"))

# These take several forms of call, or a wider one, or are missing from one of Paddle's three lists.
UNLIKE = """
    transpose swapaxes swapdims gather scatter view true_divide view_as_real view_as_complex cumprod
    cholesky clone complex create_parameter crop eigvalsh ger inverse is_tensor norm pdist positive
    searchsorted sigmoid split_with_sizes top_p_sampling
"""


def plain(default):
    if isinstance(default, int | float | list | tuple):
        return np.array(default, float).tolist()
    return str(default).removeprefix("paddle.")


def by_position(function):
    """With their defaults. More functions take `out` and `name` than in Paddle."""
    return [
        f"{x.name}={plain(x.default)}"
        for x in inspect.signature(function).parameters.values()
        if x.kind == x.POSITIONAL_OR_KEYWORD and x.name not in ("out", "name")
    ]


@case("signatures")
def signatures(rng):
    """Of the functions of tensors that are methods too."""
    names = {*dir(paddle.tensor)} & {*dir(paddle.Tensor)} & {*paddle.__all__} - {*UNLIKE.split()}
    functions = {name: getattr(paddle, name) for name in names if not name.endswith("_")}
    return {name: ", ".join(by_position(x)) for name, x in functions.items()}
