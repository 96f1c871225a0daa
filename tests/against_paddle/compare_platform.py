"""Printing, estimates of work, and the answers to queries."""

from unittest import mock

import numpy as np

from against_paddle.cases import case, paddle

DEFAULTS = {"precision": 8, "threshold": 1000, "edgeitems": 3, "sci_mode": False, "linewidth": 80}
OPTIONS = [
    {}, {"precision": 3}, {"sci_mode": True}, {"threshold": 5, "edgeitems": 2}, {"linewidth": 43},
    {"precision": 0},
]  # fmt: skip
SHAPES = [(), (1,), (0,), (2, 0), (5,), (30,), (3, 12), (2, 2, 3), (2, 1, 2, 2), (1001,), (40, 40)]


def printed(dtype, options):
    def run(rng):
        paddle.set_printoptions(**options)
        texts = []
        for shape in SHAPES:
            for values in (
                rng.normal(size=shape) * 30,
                rng.random(shape),
                rng.integers(0, 20, shape),
            ):
                if dtype.startswith("complex"):
                    values = values + 1j * rng.normal(size=shape).round(1)
                stored = "float32" if dtype == "bfloat16" else dtype
                texts.append(
                    repr(paddle.to_tensor(np.asarray(values).astype(stored)).astype(dtype))
                )
        paddle.set_printoptions(**DEFAULTS)
        return texts

    return run


for dtype in ("float32", "float64", "float16", "bfloat16", "int64", "bool", "complex64"):
    for options in OPTIONS if dtype in ("float32", "complex64") else [{}]:
        case("set_printoptions")(printed(dtype, options))


@case("set_printoptions")
def special_values(rng):
    rows = [[np.nan, 1], [np.inf, -np.inf, 0.5], [-0.0, 0.0], [1e20, 1e-20], [np.nan, -1.5]]
    rows += [[-0.0, -1.5], [[], []], np.ones((0, 2)), np.ones((2, 0, 2))]
    return [repr(paddle.to_tensor(np.float32(row))) for row in rows]


@case("finfo")
def limits(rng):
    floats = [repr(paddle.finfo(x)) for x in ("float16", "bfloat16", "float32", "float64")]
    return floats, [repr(paddle.iinfo(x)) for x in ("uint8", "int64")]


@case("flops")
def flops(rng):
    nn = paddle.nn
    layers = [
        nn.Conv2D(4, 6, 3, groups=2), nn.Conv2D(4, 6, 3, bias_attr=False),
        nn.Conv2DTranspose(4, 6, 3, groups=2), nn.BatchNorm(4), nn.BatchNorm2D(4), nn.ReLU6(),
        nn.LeakyReLU(), nn.Linear(6, 5), nn.AvgPool2D(2), nn.MaxPool2D(2), nn.AdaptiveAvgPool2D(2),
        nn.AdaptiveAvgPool2D(4), nn.LayerNorm(6), nn.Dropout(),
    ]  # fmt: skip
    # With NumPy 2.4, Paddle cannot take `int` of the vectors that it counts in.
    with mock.patch.object(paddle.Tensor, "__int__", lambda x: int(x.item())):
        return [int(paddle.flops(nn.Sequential(layer), [2, 4, 6, 6])) for layer in layers]


@case("framework")
def modes(rng):
    names = "in_dygraph_mode in_pir_mode in_dynamic_or_pir_mode use_pir_api in_cinn_mode"
    queries = [getattr(paddle.base.framework, name) for name in names.split()]
    eager = [query() for query in queries]
    paddle.enable_static()
    return eager, [query() for query in queries], paddle.static.Program().random_seed


@case("Tensor")
def attributes(rng):
    x = paddle.to_tensor(np.float32([[1, 2], [3, 4]]))
    read = [getattr(x, name) for name in ("is_cuda", "itemsize", "layout", "placements", "grad_")]
    names = "get_device get_strides is_dense is_dist is_sparse is_selected_rows byte char gradient"
    return (
        read,
        [getattr(x, name)() for name in names.split()],
        str(x.device),
        np.sum(x),
        np.mean(x),
    )


@case("utils")
def nests(rng):
    nest, utils = {"b": [1, (2, 3)], "a": 4}, paddle.utils
    doubled = utils.map_structure(lambda a, b: a + b, nest, nest)
    return utils.flatten(nest), repr(doubled), repr(utils.pack_sequence_as(nest, [5, 6, 7, 8]))
