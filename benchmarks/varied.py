"""The `varied` group: the dense operators that the other groups leave out, at awkward sizes."""

from workload import Ids, Weight, conv_layer, dense_layer, norm_layer, workload

# Products.


@workload("varied", "forward", inputs=[(1001, 515), (771, 515)])
def matmul_odd_transposed(F, a, b):
    return a @ F.transpose(b, (1, 0))


@workload("varied", "grad", inputs=[(387, 769), (769, 253)], dtype="float64")
def matmul_float64_grad(F, a, b):
    return F.tanh(a @ b * 0.03)


@workload("varied", "forward", inputs=[(3001, 7, 33), (3001, 33, 19)])
def batched_thin_products(F, a, b):
    return a @ b


DECODER = norm_layer(640) + dense_layer(640, 640) * 2 + norm_layer(640)
DECODER += [Weight(640, 1707), Weight(640, 1707), Weight(1707, 640)]


@workload("varied", "forward", inputs=[(1, 640), *[(1, 333, 10, 64)] * 2], weights=DECODER * 3)
def decode_step(F, x, keys, values, *weights):
    """One token against a cache, so every product has a single row."""
    w = iter(weights)
    for _ in range(3):
        query = F.linear(F.layer_norm(x, next(w), next(w)), next(w), next(w))
        mixed = F.attention(query.reshape([1, 1, 10, 64]), keys, values)
        x = x + F.linear(mixed.reshape([1, 640]), next(w), next(w))
        h = F.layer_norm(x, next(w), next(w))
        x = x + (F.silu(h @ next(w)) * (h @ next(w))) @ next(w)
    return x


# Convolutions.


@workload(
    "varied",
    "grad",
    inputs=[(3, 19, 91, 75)],
    weights=conv_layer(19, 45, 5) + conv_layer(45, 51, 3),
)
def conv_strided_dilated_grad(F, x, w1, b1, w2, b2):
    return F.tanh(F.conv2d(F.silu(F.conv2d(x, w1, b1, 2, 2)), w2, b2, 1, 3, dilation=3))


@workload(
    "varied",
    "forward",
    inputs=[(3, 120, 29, 31)],
    weights=conv_layer(4, 120, 3) + conv_layer(40, 240, 1) + conv_layer(24, 240, 3),
)
def conv_grouped(F, x, *weights):
    w = iter(weights)
    for pad, groups in ((1, 30), (0, 3), (1, 10)):
        x = F.relu(F.conv2d(x, next(w), next(w), 1, pad, groups))
    return x


@workload(
    "varied",
    "forward",
    inputs=[(5, 100, 13, 17)],
    weights=[Weight(100, 50, 4, 4), Weight(50), Weight(50, 3, 5, 5), Weight(3)],
)
def conv_transposed(F, x, w1, b1, w2, b2):
    return F.tanh(F.conv2d_transpose(F.relu(F.conv2d_transpose(x, w1, b1, 2, 1)), w2, b2, 2, 2))


@workload("varied", "forward", inputs=[(1, 40, 8001)], weights=conv_layer(40, 80, 3, axes=1) * 4)
def conv1d_gated(F, x, *weights):
    w = iter(weights)
    for dilation in (1, 3, 9, 27):
        h = F.conv1d(x, next(w), next(w), 1, dilation, dilation=dilation)
        x = x + F.tanh(h[:, :40]) * F.sigmoid(h[:, 40:])
    return x


@workload(
    "varied",
    "forward",
    inputs=[(1, 2, 21, 45, 37)],
    weights=conv_layer(2, 20, 3, axes=3) + conv_layer(20, 36, 3, axes=3),
)
def conv3d(F, x, w1, b1, w2, b2):
    return F.relu(F.conv3d(F.relu(F.conv3d(x, w1, b1, 1, 1)), w2, b2, 2, 1))


# Sequences.


@workload(
    "varied",
    "forward",
    inputs=[(47, 13, 150)],
    weights=[Weight(1000, 150), Weight(1000, 250), Weight(1000), Weight(1000)],
)
def lstm(F, x, *weights):
    return F.lstm(x, *weights)


# Training steps.

INVERTED = conv_layer(24, 144, 1) + norm_layer(144) + conv_layer(1, 144, 3) + norm_layer(144)
INVERTED += conv_layer(144, 24, 1) + norm_layer(24)


@workload(
    "varied",
    "train",
    inputs=[(12, 24, 27, 27), Ids((12,), 37)],
    weights=INVERTED + dense_layer(24, 37),
)
def mobile_block_training(F, x, labels, *weights):
    w = iter(weights)

    def normed(x, pad, groups):
        return F.batch_norm(F.conv2d(x, next(w), next(w), 1, pad, groups), next(w), next(w))

    x = x + normed(F.relu6(normed(F.relu6(normed(x, 0, 1)), 1, 144)), 0, 1)
    return F.cross_entropy(F.linear(F.mean(x, (2, 3)), next(w), next(w)), labels)


UNET = [(3, 20), (20, 40), (40, 40), (60, 20)]


@workload(
    "varied",
    "train",
    inputs=[(3, 3, 44, 52)] * 2,
    weights=[w for n_in, n in UNET for w in conv_layer(n_in, n, 3) + norm_layer(n)]
    + conv_layer(20, 3, 1),
)
def unet_training(F, x, target, *weights):
    w = iter(weights)

    def block(x, stride):
        return F.silu(F.group_norm(F.conv2d(x, next(w), next(w), stride, 1), 4, next(w), next(w)))

    skip = block(x, 1)
    x = block(F.concat([skip, F.upsample(block(block(skip, 2), 1))], 1), 1)
    error = F.conv2d(x, next(w), next(w), 1, 0) - target
    return F.mean(error * error)


@workload(
    "varied",
    "train",
    inputs=[(5, 203, 200), (5, 77, 136), Ids((5, 1, 1, 1), 60)],
    weights=dense_layer(200, 200) + dense_layer(136, 200) * 2 + dense_layer(200, 200),
)
def cross_attention_training(F, x, context, padding, *weights):
    w = iter(weights)
    q, k, v = (F.linear(t, next(w), next(w)).reshape([5, -1, 5, 40]) for t in (x, context, context))
    mixed = F.attention(q, k, v, F.arange(77) + padding < 77).reshape([5, 203, 200])
    error = F.linear(mixed, next(w), next(w)) - x
    return F.mean(error * error)


@workload(
    "varied",
    "train",
    inputs=[Ids((211, 5), 30_011), Ids((211,), 30_011)],
    weights=[Weight(30_011, 72), *dense_layer(72, 30_011)],
)
def large_vocabulary_training(F, words, labels, table, w, b):
    return F.cross_entropy(F.linear(F.mean(F.embedding(words, table), 1) * 100.0, w, b), labels)
