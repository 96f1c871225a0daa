"""Runs a workload on PyTorch, eagerly or through torch.compile."""

from types import SimpleNamespace

import torch
import torch.nn.functional as nn

F = SimpleNamespace(
    diagflat=torch.diagflat,
    gelu=nn.gelu,
    i0=torch.i0,
    layer_norm=lambda x, gain, shift: nn.layer_norm(x, x.shape[-1:], gain, shift),
    linear=lambda x, w, b: nn.linear(x, w.T, b),
    mean=torch.mean,
    min=torch.amin,
    normalize=lambda x, axis: nn.normalize(x, dim=axis),
    pairwise_distance=nn.pairwise_distance,
    softmax=lambda x: nn.softmax(x, -1),
    tanh=torch.tanh,
    transpose=torch.permute,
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

    def step():
        with torch.set_grad_enabled(work.mode != "forward"):
            outputs = [model(*data)]
        if work.mode == "grad":
            outputs += torch.autograd.grad(outputs[0].sum(), data)
        return [out.detach() for out in outputs]

    return step


def compiled(work, inputs, weights):
    torch.compiler.reset()
    import torch._inductor.config as inductor

    inductor.freezing = work.mode == "forward"
    return eager(work, inputs, weights, lambda model: torch.compile(model, dynamic=False))
