"""Dense operators at sizes that fill a GPU. The weights are inputs, so that they have gradients."""

from workload import workload

HALF = "float16"


@workload("gpu", "forward", inputs=[(4096, 4096), (4096, 4096)], dtype=HALF)
def half_matmul(F, a, b):
    return a @ b


@workload("gpu", "forward", inputs=[(8192, 1024), (1024, 4096), (4096,)], dtype=HALF)
def half_linear_gelu(F, x, w, b):
    return F.gelu(F.linear(x, w, b))


@workload("gpu", "forward", inputs=[(3001, 1003), (2005, 1003)], dtype=HALF)
def half_matmul_odd_transposed(F, a, b):
    return a @ F.transpose(b, (1, 0))


@workload("gpu", "forward", inputs=[(8, 8192), (8192, 8192)], dtype=HALF)
def half_matmul_thin(F, a, b):
    return a @ b


@workload("gpu", "grad", inputs=[(16, 128, 56, 56), (128, 128, 3, 3), (128,)], dtype=HALF)
def half_conv3x3_grad(F, x, w, b):
    return F.conv2d(x, w, b, 1, 1)


@workload("gpu", "forward", inputs=[(64, 96, 56, 56), (96, 1, 5, 5), (96,)], dtype=HALF)
def half_depthwise5x5(F, x, w, b):
    return F.hardswish(F.conv2d(x, w, b, 1, 2, 96))


@workload("gpu", "grad", inputs=[(2, 4096, 8, 64)] * 3, dtype=HALF)
def half_attention_grad(F, q, k, v):
    return F.attention(q, k, v)
