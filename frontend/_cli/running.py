"""`oarlock predict` and `oarlock bench`, for a saved model or an artifact."""

from __future__ import annotations

import argparse
import re
import resource
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock._cli.arrays import read_array, type_of, write_arrays
from oarlock._cli.artifacts import destination, is_artifact
from oarlock._cli.description import amount
from oarlock.runtime import feeds, oar, threads

_SHAPE = re.compile(r"\d+([,x]\d+)*", re.ASCII)


class _Opened(NamedTuple):
    files: Sequence[Path]
    feeds: Sequence[oar.Tensor]
    fetches: Sequence[oar.Tensor]
    run: Callable[[Mapping[str, np.ndarray]], list[np.ndarray]]
    device: str


def predict(options: argparse.Namespace) -> Iterator[str]:
    model = _open(options.model, options.device)
    given = _by_name(options.inputs, model.feeds)
    path = destination(options.output, [*model.files, *map(Path, given.values())])
    feeds.check_names(model.feeds, given)
    results = model.run({name: read_array(file) for name, file in given.items()})
    named: dict[str, np.ndarray] = {}
    for fetch, result in zip(model.fetches, results, strict=True):
        name = fetch.name
        while name in named:  # fetches may share a name
            name += "_"
        named[name] = result
    write_arrays(path, named)
    return (f"{name!r}: {type_of(array)}" for name, array in named.items())


def bench(options: argparse.Namespace) -> Iterator[str]:
    start = time.perf_counter()
    model = _open(options.model, options.device)
    loading = time.perf_counter() - start
    given = _by_name(options.inputs, model.feeds)
    feed = {x.name: _sample(x, given.get(x.name)) for x in model.feeds}

    def seconds() -> float:
        start = time.perf_counter()
        model.run(feed)
        return time.perf_counter() - start

    first, times = seconds(), [1e3 * seconds() for _ in range(options.runs)]
    yield from (f"feed {name!r}: {type_of(array)}" for name, array in feed.items())
    yield f"device: {model.device}"
    yield f"first result: {loading + first:.2f} s"
    yield (
        f"a run: {statistics.median(times):.3f} ms, the median of {len(times)} "
        f"from {min(times):.3f} to {max(times):.3f}"
    )
    yield f"peak memory: {amount(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)}"


def _open(given: str, device: str | None) -> _Opened:
    cpu = f"cpu, threads: {threads.thread_count()}"
    if is_artifact(given):
        from oarlock.runtime.model import Model

        if device is not None:
            raise ValueError("--device is for a saved model; an artifact runs on its best target")
        artifact = Model(given, None)
        contents, place = artifact._contents, artifact._build.device
        where = cpu if place == "cpu" else artifact.target
        return _Opened([Path(given)], contents.feeds, contents.fetches, artifact, where)

    from oarlock._core.places import as_gpu
    from oarlock._formats.locating import locate
    from oarlock.inference._model import Model as SavedModel
    from oarlock.inference._model import Runner

    files, gpu = locate(given, "run"), as_gpu(device or "cpu", "run")
    model = SavedModel(files, gpu)
    runner, outline = Runner(model, None), model.outline

    def run(feed: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return list(map(np.asarray, runner.run(feed)))

    return _Opened(files, outline.feeds, outline.fetches, run, gpu.name if gpu else cpu)


def _by_name(words: Sequence[str], declared: Sequence[oar.Tensor]) -> dict[str, str]:
    """Both a name and a path may hold a `=`, so the model's names say where to cut."""
    names, given = [x.name for x in declared], {}
    for word in words:
        name = max((x for x in names if word.startswith(f"{x}=")), key=len, default=None)
        if name is not None:
            word = word[len(name) + 1 :]
        elif "=" in word and not Path(word).exists():
            raise ValueError(f"there is no feed {word.partition('=')[0]!r}; the feeds are {names}")
        elif len(names) == 1:
            (name,) = names
        else:
            raise ValueError(f"say which of the feeds {names} is meant, as in NAME={word}")
        if name in given:
            raise ValueError(f"the feed {name!r} is given twice")
        given[name] = word
    return given


def _sample(feed: oar.Tensor, given: str | None) -> np.ndarray:
    """Floats are drawn at random. Integers may be indices, so they are zero."""
    if given is not None and not _SHAPE.fullmatch(given):
        return read_array(given)
    if given is None and -1 in feed.shape[1:]:
        example = ",".join("N" if size == -1 else str(size) for size in feed.shape)
        raise ValueError(
            f"the feed {feed.name!r} has open sizes; give them as {feed.name}={example}"
        )
    shape = [int(x) for x in re.split("[,x]", given)] if given else [abs(x) for x in feed.shape]
    if feed.storage.kind != "f":
        return np.zeros(shape, feed.storage)
    return np.asarray(np.random.default_rng(0).random(shape, np.float32), feed.storage)
