"""Attention and the Transformer."""

import numpy as np
import pytest
from helpers import assert_close
from scipy.special import softmax

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.nn.initializer import Constant

SOURCE, TARGET = np.random.default_rng(0).standard_normal((2, 2, 3, 4), np.float32)
CAUSAL = np.triu(np.full((3, 3), -np.inf, np.float32), 1)


def linear(layer, x):
    return x @ layer.weight.numpy() + layer.bias.numpy()


def attention(layer, query, source, mask=0):
    pairs = (layer.q_proj, query), (layer.k_proj, source), (layer.v_proj, source)
    q, k, v = (linear(*pair).reshape(2, 3, 2, 2).swapaxes(1, 2) for pair in pairs)
    weights = softmax(q @ k.swapaxes(2, 3) / np.float32(np.sqrt(2)) + mask, -1)
    return linear(layer.out_proj, (weights @ v).swapaxes(1, 2).reshape(2, 3, 4)), weights


def norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def block(layer, x, memory=None, mask=0):
    changes = [lambda x: attention(layer.self_attn, x, x, mask)[0]]
    if memory is not None:
        changes.append(lambda x: attention(layer.cross_attn, x, memory)[0])
    changes.append(lambda x: linear(layer.linear2, linear(layer.linear1, x).clip(0)))
    for change in changes:
        x = x + change(norm(x)) if layer.normalize_before else norm(x + change(x))
    return x


def test_a_mask_of_bools_hides_keys():
    paddle.seed(0)
    layer = nn.MultiHeadAttention(4, 2, need_weights=True)
    results = layer(*map(paddle.to_tensor, (TARGET, SOURCE, SOURCE, CAUSAL == 0)))
    for got, wanted in zip(results, attention(layer, TARGET, SOURCE, CAUSAL), strict=True):
        assert_close(got.numpy(), wanted)


@pytest.mark.parametrize("before", [False, True])
def test_the_transformer(before):
    paddle.seed(0)
    model = nn.Transformer(4, 2, 2, 1, 6, normalize_before=before).eval()
    first, second = model.encoder.layers
    assert first.linear1.weight.tolist() != second.linear1.weight.tolist()
    memory = norm(block(second, block(first, SOURCE)))
    mask = model.generate_square_subsequent_mask(3)
    result = model(paddle.to_tensor(SOURCE), paddle.to_tensor(TARGET), tgt_mask=mask)
    assert_close(result.numpy(), norm(block(model.decoder.layers[0], TARGET, memory, CAUSAL)), 1e-4)


def test_decoding_with_a_cache_equals_a_causal_mask():
    paddle.seed(0)
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6), 1).eval()
    head, tail, mask = map(paddle.to_tensor, (TARGET, -TARGET, CAUSAL))
    memory = paddle.to_tensor(SOURCE)
    _, cache = decoder(head, memory, mask, None, decoder.gen_cache(memory))
    whole = paddle.to_tensor(np.triu(np.full((6, 6), -np.inf, np.float32), 1))
    result, cache = decoder(tail, memory, whole[3:], None, cache)
    assert [x.k.shape for x in cache[0]] == [[2, 2, 6, 2], [2, 2, 3, 2]]
    expected = decoder(paddle.concat([head, tail], 1), memory, whole)
    assert_close(result.numpy(), expected.numpy()[:, 3:], 1e-4)


def test_a_program_attends_over_any_sizes(program):
    paddle.seed(0)
    layer, x = nn.MultiHeadAttention(4, 2), paddle.static.data("x", [-1, -1, 4])
    fetches = layer(x), layer(x, cache=layer.gen_cache(x))[0]
    paddle.static.Executor().run(paddle.static.default_startup_program())
    assert_close(*paddle.static.Executor().run(program, {"x": TARGET}, fetches))


def test_a_list_of_attributes_is_shared_out():
    model = nn.Transformer(4, 2, 1, 1, 6, bias_attr=[Constant(1), False, Constant(3)])
    encoding, decoding = model.encoder.layers[0], model.decoder.layers[0]
    biases = encoding.self_attn.q_proj.bias, encoding.linear1.bias, decoding.linear2.bias
    assert [x.numpy()[0] for x in biases] == [1, 3, 3]
    assert decoding.cross_attn.q_proj.bias is None


def test_the_weights_drop_out_only_in_training():
    paddle.seed(0)
    ones = paddle.to_tensor(np.ones((1, 40, 1, 2), np.float32))
    results = [
        F.scaled_dot_product_attention(ones, ones, ones, None, 0.5, training=x).numpy()
        for x in (False, True)
    ]
    assert_close(results[0], ones.numpy())
    assert results[1].std() > 0.05 and results[1].mean() == pytest.approx(1, abs=0.1)


def test_heads_must_divide_the_features():
    with pytest.raises(AssertionError, match="5 features evenly among 2 heads"):
        nn.MultiHeadAttention(5, 2)
