"""`summary`: a table of a network's layers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._layers.containers import LayerList, Sequential
from oarlock._layers.recurrent import GRU, LSTM, SimpleRNN
from oarlock._ops.creation import to_tensor
from oarlock._static.input_spec import InputSpec
from oarlock._static.program import Program, program_guard

_HEADINGS = ["Layer (type)", "Input Shape", "Output Shape", "Param #"]
_CONTAINERS = Sequential, LayerList
_RECURRENT = SimpleRNN, LSTM, GRU  # lists of layers, which they do not call


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, TensorBase):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)


def shapes_of(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        parts = value.values() if isinstance(value, Mapping) else value
        return [shapes_of(part) for part in parts if any(True for _ in _tensors(part))]
    return list(getattr(value, "shape", []))


def elements_in(value: Any) -> int:
    return sum(math.prod(x.shape) for x in _tensors(value))


def _megabytes(value: Any) -> float:
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in _tensors(value)) / 2**20


def _zeros(input_size: Any, dtypes: Any) -> list[Any]:
    """An unknown size is taken as 1."""
    sizes = list(input_size) if isinstance(input_size, list | tuple) else [input_size]
    if not any(isinstance(x, list | tuple | InputSpec) for x in sizes):
        sizes = [sizes]
    dtypes = list(dtypes) if isinstance(dtypes, list | tuple) else [dtypes] * len(sizes)
    if len(dtypes) != len(sizes):
        raise error(ValueError, "summary", f"got {len(dtypes)} dtypes for {len(sizes)} inputs")
    specs = [x if isinstance(x, InputSpec) else InputSpec(x) for x in sizes]
    return [
        to_tensor(np.zeros(list(map(abs, x.shape)), np.float32), dtype or x.dtype)
        for x, dtype in zip(specs, dtypes, strict=True)
    ]


def run_with_hook(net: Any, inputs: Any, layers: list[Any], hook: Callable[..., None]) -> None:
    """Once, in eval mode, with the hook after each of `layers`. The network is left as it was."""
    with ExitStack() as undo, no_grad():
        for layer in net.sublayers(include_self=True):
            undo.callback(setattr, layer, "training", layer.training)
        for layer in layers:
            undo.callback(layer.register_forward_post_hook(hook).remove)
        net.eval()
        net(*inputs)


def _observed(net: Any, inputs: Any) -> tuple[list[list[str]], float]:
    """A row for each layer that runs, and the megabytes of their outputs."""
    rows: dict[int, list[str]] = {}
    kinds, sizes = Counter[str](), []

    def note(layer: Any, arguments: Any, output: Any) -> None:
        if id(layer) not in rows:
            kinds[kind := type(layer).__name__] += 1
            count = elements_in(layer.parameters(include_sublayers=False))
            shapes = str(shapes_of(arguments)), str(shapes_of(output))
            rows[id(layer)] = [f"{kind}-{kinds[kind]}", *shapes, f"{count:,}"]
        sizes.append(_megabytes(output))

    layers = [net] if isinstance(net, _RECURRENT) else net.sublayers() or [net]
    shown = [x for x in layers if isinstance(x, _RECURRENT) or not isinstance(x, _CONTAINERS)]
    run_with_hook(net, inputs, shown, note)
    return list(rows.values()), sum(sizes)


def table(headings: list[str], rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) + 4 for column in zip(headings, *rows, strict=True)]
    head, *body = ("".join(map(str.center, row, widths)).rstrip() for row in [headings, *rows])
    thin, thick = "-" * sum(widths), "=" * sum(widths)
    return [thin, head, thick, *body, thick]


def summary(
    net: Any, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Runs the network once in eval mode, on `input` or on zeros, and prints what each layer did.

    The totals count each of the network's parameters once.
    """
    if input_size is None and input is None:
        raise error(ValueError, "summary", "it needs input_size or input")
    with program_guard(Program()):  # in static mode, the calls are thrown away
        inputs = _zeros(input_size, dtypes) if input is None else [input]
        rows, outputs = _observed(net, inputs)
    parameters = net.parameters()
    total, trainable = elements_in(parameters), elements_in([x for x in parameters if x.trainable])
    lines = table(_HEADINGS, rows)
    thin = lines[0]
    counts = {"Total": total, "Trainable": trainable, "Non-trainable": total - trainable}
    memory = {
        "Input size": _megabytes(inputs),
        "Forward/backward pass size": 2 * outputs,
        "Params size": _megabytes(parameters),
    }
    memory["Estimated Total Size"] = sum(memory.values())
    print(*lines, sep="\n")
    print(*(f"{name} params: {count:,}" for name, count in counts.items()), thin, sep="\n")
    print(*(f"{name} (MB): {size:.2f}" for name, size in memory.items()), thin, sep="\n")
    return {"total_params": total, "trainable_params": trainable}
