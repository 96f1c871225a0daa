"""Runs a workload on PyTorch, eagerly or through torch.compile."""

from types import SimpleNamespace

import torch
import torch.nn.functional as nn


def attention(q, k, v, mask=None):
    heads_first = (t.transpose(1, 2) for t in (q, k, v))
    return nn.scaled_dot_product_attention(*heads_first, mask).transpose(1, 2)


def convolution(function):
    def conv(x, w, b, stride, pad, groups=1, dilation=1):
        return function(x, w, b, stride, pad, dilation, groups)

    return conv


def lstm(x, *weights):
    zeros = x.new_zeros(1, x.shape[1], weights[1].shape[1])
    options = {"dropout": 0.0, "train": False, "bidirectional": False, "batch_first": False}
    return torch.lstm(x, (zeros, zeros), weights, has_biases=True, num_layers=1, **options)[0]


F = SimpleNamespace(
    arange=torch.arange,
    attention=attention,
    batch_norm=lambda x, gain, shift: nn.batch_norm(x, None, None, gain, shift, training=True),
    concat=torch.cat,
    conv1d=convolution(nn.conv1d),
    conv2d=convolution(nn.conv2d),
    conv2d_transpose=nn.conv_transpose2d,
    conv3d=convolution(nn.conv3d),
    cross_entropy=nn.cross_entropy,
    diagflat=torch.diagflat,
    embedding=nn.embedding,
    gelu=nn.gelu,
    group_norm=nn.group_norm,
    hardswish=nn.hardswish,
    i0=torch.i0,
    layer_norm=lambda x, gain, shift: nn.layer_norm(x, x.shape[-1:], gain, shift),
    linear=lambda x, w, b: nn.linear(x, w.T, b),
    lstm=lstm,
    max_pool2d=nn.max_pool2d,
    mean=torch.mean,
    min=torch.amin,
    normalize=lambda x, axis: nn.normalize(x, dim=axis),
    pairwise_distance=nn.pairwise_distance,
    relu=nn.relu,
    relu6=nn.relu6,
    sigmoid=nn.sigmoid,
    silu=nn.silu,
    softmax=lambda x: nn.softmax(x, -1),
    tanh=torch.tanh,
    transpose=torch.permute,
    upsample=lambda x: nn.interpolate(x, scale_factor=2),
)


class Model(torch.nn.Module):
    def __init__(self, work, weights):
        super().__init__()
        self.function = work.function
        self.weights = torch.nn.ParameterList(torch.tensor(w) for w in weights)

    def forward(self, *data):
        return self.function(F, *data, *self.weights).contiguous()


def eager(work, inputs, weights, wrap=lambda model: model):
    data = [torch.tensor(x, requires_grad=work.mode == "grad") for x in inputs]
    model = wrap(Model(work, weights))
    training = work.mode == "train"
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True) if training else None

    def step():
        with torch.set_grad_enabled(work.mode != "forward"):
            outputs = [model(*data)]
        if work.mode == "grad":
            outputs += torch.autograd.grad(outputs[0].sum(), data)
        if optimizer:
            outputs[0].backward()
            optimizer.step()
            optimizer.zero_grad()
        return [out.detach() for out in outputs]

    return step


def compiled(work, inputs, weights):
    torch.compiler.reset()
    import torch._inductor.config as inductor

    inductor.freezing = work.mode == "forward"
    return eager(work, inputs, weights, lambda model: torch.compile(model, dynamic=False))
