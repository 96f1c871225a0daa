"""The `model` group: inference and training steps of whole models."""

from workload import Ids, Weight, conv_layer, dense_layer, norm_layer, workload


def encoder_weights(width, layers):
    norm = norm_layer(width)
    block = norm + dense_layer(width, width) * 4 + norm
    return (block + dense_layer(width, 4 * width) + dense_layer(4 * width, width)) * layers


def encoder(F, x, weights, layers, heads):
    batch, length, width = x.shape
    split = [batch, length, heads, width // heads]
    for _ in range(layers):
        h = F.layer_norm(x, next(weights), next(weights))
        q, k, v = (F.linear(h, next(weights), next(weights)).reshape(split) for _ in range(3))
        mixed = F.attention(q, k, v).reshape([batch, length, width])
        x = x + F.linear(mixed, next(weights), next(weights))
        h = F.layer_norm(x, next(weights), next(weights))
        h = F.gelu(F.linear(h, next(weights), next(weights)))
        x = x + F.linear(h, next(weights), next(weights))
    return x


@workload("model", "forward", inputs=[(1, 128, 384)], weights=encoder_weights(384, 6))
def encoder_inference(F, x, *weights):
    return encoder(F, x, iter(weights), 6, 12)


RESNET = [(64, 64), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256), (256, 512), (512, 512)]


def resnet_weights():
    weights = conv_layer(3, 64, 7)
    for n_in, n_out in RESNET:
        weights += conv_layer(n_in, n_out, 3) + conv_layer(n_out, n_out, 3)
        if n_in != n_out:
            weights += conv_layer(n_in, n_out, 1)
    return weights + dense_layer(512, 1000)


@workload("model", "forward", inputs=[(1, 3, 224, 224)], weights=resnet_weights())
def resnet18_inference(F, x, *weights):
    w = iter(weights)
    x = F.max_pool2d(F.relu(F.conv2d(x, next(w), next(w), 2, 3, 1)), 3, 2, 1)
    for n_in, n_out in RESNET:
        h = F.relu(F.conv2d(x, next(w), next(w), n_out // n_in, 1, 1))
        h = F.conv2d(h, next(w), next(w), 1, 1, 1)
        if n_in != n_out:
            x = F.conv2d(x, next(w), next(w), 2, 0, 1)
        x = F.relu(x + h)
    return F.linear(F.mean(x, (2, 3)), next(w), next(w))


MOBILE = [(16, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2)]
MOBILE += [(256, 256, 1)] * 5 + [(256, 512, 2), (512, 512, 1)]


def mobile_weights():
    weights = conv_layer(3, 16, 3)
    for n_in, n_out, _ in MOBILE:
        weights += conv_layer(1, n_in, 3) + conv_layer(n_in, n_out, 1)
    return weights + dense_layer(512, 1000)


@workload("model", "forward", inputs=[(1, 3, 320, 320)], weights=mobile_weights())
def mobile_inference(F, x, *weights):
    w = iter(weights)
    x = F.hardswish(F.conv2d(x, next(w), next(w), 2, 1, 1))
    for n_in, _, stride in MOBILE:
        x = F.hardswish(F.conv2d(x, next(w), next(w), stride, 1, n_in))
        x = F.hardswish(F.conv2d(x, next(w), next(w), 1, 0, 1))
    return F.linear(F.mean(x, (2, 3)), next(w), next(w))


@workload(
    "model",
    "train",
    inputs=[(128, 784), Ids((128,), 10)],
    weights=dense_layer(784, 512) + dense_layer(512, 512) + dense_layer(512, 10),
)
def mlp_training(F, x, labels, w1, b1, w2, b2, w3, b3):
    h = F.relu(F.linear(F.relu(F.linear(x, w1, b1)), w2, b2))
    return F.cross_entropy(F.linear(h, w3, b3), labels)


@workload(
    "model",
    "train",
    inputs=[(64, 3, 32, 32), Ids((64,), 10)],
    weights=conv_layer(3, 32, 3) + conv_layer(32, 64, 3) + dense_layer(4096, 10),
)
def cnn_training(F, x, labels, w1, b1, w2, b2, w3, b3):
    x = F.max_pool2d(F.relu(F.conv2d(x, w1, b1, 1, 1, 1)), 2, 2, 0)
    x = F.max_pool2d(F.relu(F.conv2d(x, w2, b2, 1, 1, 1)), 2, 2, 0)
    return F.cross_entropy(F.linear(x.reshape([64, 4096]), w3, b3), labels)


@workload(
    "model",
    "train",
    inputs=[Ids((8, 128), 2000), Ids((1024,), 2000)],
    weights=[Weight(2000, 256), *encoder_weights(256, 2), *dense_layer(256, 2000)],
)
def transformer_training(F, tokens, labels, table, *weights):
    w = iter(weights)
    x = encoder(F, F.embedding(tokens, table), w, 2, 4)
    return F.cross_entropy(F.linear(x.reshape([1024, 256]), next(w), next(w)), labels)
