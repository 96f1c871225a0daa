"""What `oarlock inspect` prints. Users' names are quoted, so that they stay text."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from oarlock.runtime import feeds, loaders, oar
from oarlock.runtime.artifact import Formula, Signature, evaluate

if TYPE_CHECKING:
    from oarlock._formats.locating import Files
    from oarlock._formats.reading.model import Model

_SAMPLE_SIZES = (1, 64)
_LONGEST_CONDITIONS = 160  # characters


def describe_model(files: Files, model: Model) -> Iterator[str]:
    from oarlock._static.graph import steps_behind

    def tensor(name: str, x: Any) -> oar.Tensor:
        return oar.Tensor(name, x.dtype.label, tuple(x.shape))

    yield f"saved model {str(files.program)!r}"
    yield from _ends([tensor(*x) for x in model.feeds.items()], [tensor(*x) for x in model.fetches])
    sizes = [math.prod(x.shape) * x.dtype.itemsize for x in model.parameters.values()]
    yield f"weights: {len(sizes)}, {amount(sum(sizes))}"
    calls = Counter(step.name for step in steps_behind([x._node for _, x in model.fetches]))
    yield f"calls: {calls.total()}"
    yield from (f"  {name}: {count}" for name, count in calls.most_common())


def _ends(fed: Sequence[oar.Tensor], fetched: Sequence[oar.Tensor]) -> Iterator[str]:
    for title, tensors in (("feeds", fed), ("fetches", fetched)):
        yield f"{title}:" if tensors else f"{title}: none"
        yield from (f"  {tensor.name!r}: {tensor.type}" for tensor in tensors)


def describe(contents: oar.Contents, file_bytes: int) -> Iterator[str]:
    yield f"format {contents.version}, written by {contents.producer}, {amount(file_bytes)}"
    yield from _ends(contents.feeds, contents.fetches)
    weight_bytes = sum(array.nbytes for _, array in contents.weights)
    yield f"weights: {len(contents.weights)}, {amount(weight_bytes)}"
    usable = [build for build in contents.builds if loaders.obstacle(build) is None]
    for build in contents.builds:
        if obstacle := loaders.obstacle(build):
            yield f"target {build.name}: {obstacle}"
        else:
            verdict = "chosen" if build is loaders.best(usable) else "runs"
            yield f"target {build.name}: {verdict} here"
        for number, variant in enumerate(build.variants, 1):
            sizes = feeds.sizes_text(contents, variant, variant.conditions)
            yield f"  variant {number}: {_shortened(sizes) or 'fixed sizes'}"
            yield from (f"    {line}" for line in _costs(variant))


def _shortened(sizes: str) -> str:
    """A deep network has pages of conditions."""
    parts = sizes.split(" and ")
    count = max(sum(end <= _LONGEST_CONDITIONS for end in accumulate(map(len, parts))), 1)
    rest = [f"{len(parts) - count} more conditions"] if count < len(parts) else []
    return " and ".join([*parts[:count], *rest])


def _costs(variant: oar.Variant) -> Iterator[str]:
    signature = variant.signature
    results = (feeds.shape_text(shape) for _, shape in signature.results)
    yield f"results: {', '.join(results)}"
    yield f"kernels: {signature.launches}, in {amount(len(variant.code))} of code"
    yield f"memory for temporaries: {_memory(signature, signature.arena_bytes)}"
    if routines := dict.fromkeys(call["routine"] for call in signature.host_calls):
        yield f"host calls: {', '.join(map(repr, routines))}"
    if signature.cells:
        yield "more memory is allocated during a run, for loops and for sizes from data"
    if any(signature.scratch_bytes):
        yield f"memory for each thread: {_memory(signature, signature.scratch_bytes)}"


def _memory(signature: Signature, candidates: Sequence[Formula]) -> str:
    """The formulas are too long to read, so this gives their value at two sizes."""

    def at(size: int) -> str:
        symbols = dict.fromkeys(signature.symbols, size)
        return amount(max((evaluate(one, symbols) for one in candidates), default=0))

    if len(amounts := set(map(at, _SAMPLE_SIZES))) == 1:
        return amounts.pop()
    names = " = ".join(signature.symbols)
    return ", ".join(f"{at(size)} at {names} = {size}" for size in _SAMPLE_SIZES)


def amount(count: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 1 << power:
            return f"{count / (1 << power):.1f} {unit}"
    return f"{count} B"
