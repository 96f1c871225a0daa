"""`static.nn`'s layers, against the functions that the table of operators checks."""

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import static
from oarlock.static import nn

pytestmark = pytest.mark.usefixtures("program")
DRAWN = paddle.ParamAttr(initializer=paddle.nn.initializer.Uniform(0.5, 1.5))


def rows(x):
    return x.flatten(1)


def unmoved(x):
    return paddle.zeros([2, 8, 1, 1])


# A layer, and the same from its parameters in the order of their making.
LAYERS = {
    "fc": (
        lambda x: nn.fc([x, -x], 3, bias_attr=DRAWN, activation="leaky_relu"),
        lambda x, v, w, b: F.leaky_relu(rows(x) @ (v - w) + b, 0.02),
    ),
    "embedding": (
        lambda x: nn.embedding((x > 0).cast("int64"), [2, 2], padding_idx=-2),
        lambda x, w: (x > 0).cast("float32").unsqueeze(-1) * w[1],
    ),
    "bilinear_tensor_product": (
        lambda x: nn.bilinear_tensor_product(rows(x), x[:, 0, 0], 1, bias_attr=DRAWN),
        lambda x, w, b: (rows(x) @ w[0] * x[:, 0, 0]).sum(1, keepdim=True) + b,
    ),
    "conv3d and its transpose": (
        lambda x: nn.conv3d_transpose(nn.conv3d(x[None], 1, 2), 2, filter_size=1, bias_attr=DRAWN),
        lambda x, v, a, w, b: F.conv3d(x[None], v, a) * w + b.reshape([2, 1, 1, 1]),
    ),
    "deform_conv2d": (
        lambda x: nn.deform_conv2d(x, unmoved(x), None, 1, 2, bias_attr=DRAWN),
        lambda x, w, b: (x * w).sum([1, 2, 3], keepdim=True) + b,
    ),
    "row_conv": (
        lambda x: nn.row_conv(x[0], 1),
        lambda x, w: x[0] * w[0] + F.pad(x[0, :, 1:], [0, 1], data_format="NLC") * w[1],
    ),
    "norms, which have no parameters unless asked": (
        lambda x: nn.group_norm(x, 1, param_attr=DRAWN) + nn.instance_norm(x),
        lambda x, w: F.layer_norm(x, [2, 2, 2]) * w[:, None, None] + F.layer_norm(x, [2, 2]),
    ),
    "prelu": (
        lambda x: nn.prelu(x, "element", DRAWN),
        lambda x, w: paddle.where(x > 0, x, x * w),
    ),
    "spectral_norm": (
        lambda x: nn.spectral_norm(x[:1]),
        lambda x, u, v: x[:1] / x[:1].flatten().norm(),
    ),
}


@pytest.mark.parametrize(("layer", "reference"), LAYERS.values(), ids=LAYERS)
def test_values(layer, reference, program, rng):
    x, executor = static.data("x", [2, 2, 2, 2]), static.Executor()
    fetches = [layer(x), reference(x, *program.all_parameters())]
    executor.run(static.default_startup_program())
    assert_close(*executor.run(program, {"x": rng.standard_normal(x.shape, np.float32)}, fetches))


def test_a_parameter_needs_static_mode_and_known_sizes():
    with pytest.raises(ValueError, match=r"fc: .* unknown size"):
        nn.fc(static.data("x", [2, -1]), 3)
    paddle.disable_static()
    with pytest.raises(AssertionError, match="needs static mode"):
        nn.fc(paddle.to_tensor([[1.0]]), 3)
