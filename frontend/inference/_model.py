"""The weights and the code of a saved model, which a predictor shares with its clones."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from io import BytesIO
from mmap import mmap
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock._core import randomness
from oarlock._core.lines import error, user_line
from oarlock._core.operations import TABLE
from oarlock._formats import opening
from oarlock._formats.files import params
from oarlock._formats.files.pir import Type
from oarlock._formats.locating import Files
from oarlock._formats.opening import Freed
from oarlock.compiler import cache, cache_files, progress
from oarlock.dialects.dtypes import BY_LABEL
from oarlock.inference._outline import Outline
from oarlock.runtime import feeds, paging
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.buffers import LEAST_POOLED, dense
from oarlock.runtime.executable import Kept
from oarlock.runtime.gpu.arrays import Array, moved
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.linking import LLVM_LOCK
from oarlock.runtime.session import Session

if TYPE_CHECKING:
    from oarlock._static.plan import Plan

_CALLEE = "create_predictor"


class _Program:
    """It is read only for a compile, or to explain a failure."""

    def __init__(self, data: bytes, name: str, suffix: str, freed: Freed = frozenset()) -> None:
        self._data, self._name, self._suffix, self._freed = data, name, suffix, freed
        self._plan: Plan | None = None
        self.line = ""  # the user's, which its steps have
        self.outline = Outline.cached(data, freed) or self._read()

    def freeing(self, freed: Freed) -> _Program:
        return _Program(self._data, self._name, self._suffix, freed)

    def _read(self) -> Outline:
        import oarlock._api  # noqa: F401  # for every function that a program may call
        from oarlock._formats.reading.programs import read
        from oarlock._static.executor import plan_for

        # Reading swaps the default Program, which all threads share.
        with LLVM_LOCK, progress.shown(), opening.blaming(self._name, _CALLEE):
            model = read(self._data, self._suffix, self._freed)
        self._plan = plan_for(model.program, [x for _, x in model.fetches])
        self.line, outline = str(user_line()), Outline.of(model, self._plan)
        outline.store(self._data, self._freed)
        return outline

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            self._read()
        assert self._plan is not None
        return self._plan

    def record(self, examples: Sequence[Array]) -> Any:
        return self.plan.record(examples)


class Model:
    """It comes from two files, or from their contents."""

    def __init__(self, source: Files | tuple[bytes, bytes], gpu: Device | None) -> None:
        if isinstance(source, Files):
            data = opening.read_program(source.program, _CALLEE)
            program = _Program(data, str(source.program), source.program.suffix)
        else:
            program = _Program(source[0], "the program's buffer", "")
        self.gpu, stored = gpu, _parameters(source, program.outline)
        self._file = None if gpu else _page_out(stored, program.outline)
        self._stored = {name: moved(array, gpu) for name, array in stored.items()}
        self._freer: dict[Freed, Model] = {}
        self._take(program)

    def _take(self, program: _Program) -> None:
        self._program, self.outline = program, program.outline
        outline, gpu = self.outline, self.gpu

        def argument(kind: str, detail: Any) -> Array | None:
            if kind in ("weight", "state", "constant"):
                return moved(detail, gpu) if kind == "constant" else self._stored[detail]
            return randomness.STATE if kind == "random" else None

        self._arguments = [argument(*one) for one in outline.arguments]
        declared = {feed.name: (feed, feed.storage) for feed in outline.feeds}
        self._fed = [declared[name] for kind, name in outline.arguments if kind == "feed"]
        self._variants = cache.Variants("program", outline.key, self._program.record, TABLE, gpu)
        self._kept: Kept = {}

    def freeing(self, freed: Freed) -> Model:
        """The same weights, under a program that leaves more sizes open."""
        with LLVM_LOCK:
            if freed not in self._freer:
                other = copy.copy(self)
                other._take(self._program.freeing(freed))
                self._freer[freed] = other
        return self._freer[freed]

    def session(self, threads: int | None) -> Session:
        return Session(self._arguments, self._variants.bind_anew, self._kept, self._file, threads)

    def run(self, session: Session, arrays: Sequence[Array]) -> list[Array]:
        try:
            return session.run(arrays)[: len(self.outline.fetches)]
        except FailedCheck as failure:
            step = self._program.plan.step_at(failure.call)
            raise self._refusal(failure.kind, arrays, f"{step.name}: {failure}") from None
        except MemoryError as failure:
            raise error(MemoryError, "run", str(failure)) from None
        except (IndexError, ValueError) as problem:
            _, from_a_step, cause = str(problem).rpartition(f"{self._program.line}: ")
            if not self._program.line or not from_a_step:
                raise
            raise self._refusal(type(problem), arrays, cause) from None

    def fitted(self, given: Mapping[str, Array]) -> tuple[list[Array], Freed]:
        """The arrays for `run`, and those of their sizes that are not as they were declared."""
        arrays, freed = [], Freed()
        for feed, storage in self._fed:
            if (array := given.get(feed.name)) is None:
                raise feeds.missing(feed, given)
            if self.gpu is None or isinstance(array, np.ndarray):
                array = dense(np.asarray(array))
                array = _as_integers(array, storage)
            if array.dtype != storage or array.ndim != len(feed.shape):
                raise feeds.misfit(feed, array)
            freed |= opening.unlike(feed.name, feed.shape, array.shape)
            arrays.append(array)
        return arrays, freed

    def _refusal(self, kind: type[Exception], arrays: Sequence[Array], cause: str) -> Exception:
        """The user knows the inputs, and not the operator that has failed."""
        fed = zip(self._fed, arrays, strict=True)
        shapes = " and ".join(f"{feed.name!r} of shape {list(x.shape)}" for (feed, _), x in fed)
        return error(kind, "run", f"the model fails on {shapes or 'no input'}, in its {cause}")


class Runner:
    """Runs a model for one thread."""

    def __init__(self, model: Model, threads: int | None) -> None:
        self._model, self._threads = model, threads
        self._sessions = {model: model.session(threads)}

    def run(self, given: Mapping[str, Array]) -> list[Array]:
        try:
            arrays, freed = self._model.fitted(given)
        except ValueError as problem:
            raise error(ValueError, "run", str(problem)) from None
        if not freed:
            return self._model.run(self._sessions[self._model], arrays)
        try:
            if (model := self._model.freeing(freed)) not in self._sessions:
                self._sessions[model] = model.session(self._threads)
            return model.run(self._sessions[model], arrays)
        except ValueError as problem:
            feed = next(x for x in self._model.outline.feeds if x.name in dict(freed))
            raise error(ValueError, "run", str(feeds.misfit(feed, given[feed.name]))) from problem

    def shrink(self) -> int:
        return sum(session.shrink() for session in self._sessions.values())


def _as_integers(array: np.ndarray, storage: np.dtype[Any]) -> np.ndarray:
    """Paddle takes indices of either width, so tokenizers give whichever they have."""
    if array.dtype == storage or {array.dtype.name, storage.name} != {"int32", "int64"}:
        return array
    return converted if np.array_equal(converted := array.astype(storage), array) else array


def _parameters(source: Files | tuple[bytes, bytes], outline: Outline) -> dict[str, np.ndarray]:
    types = {x.name: Type(BY_LABEL[x.dtype], x.shape) for x in outline.parameters}
    if isinstance(source, Files):
        return opening.read_parameters(source.params, types, _CALLEE)
    with opening.blaming("the parameters' buffer", _CALLEE):
        return params.read(BytesIO(source[1]), types)


def _page_out(stored: dict[str, np.ndarray], outline: Outline) -> mmap | None:
    """Moves the large weights to a file. The user's own may be overwritten, and is not aligned."""
    weights = (name for kind, name in outline.arguments if kind == "weight")
    large = {name: stored[name] for name in weights if stored[name].nbytes >= LEAST_POOLED}
    if sum(array.nbytes for array in large.values()) < paging.LEAST_PAGED:
        return None
    try:
        mapping, copies = paging.filed(large, cache_files.folder())
    except OSError:  # a cache that is full or read-only is no error
        return None
    stored.update(copies)
    return mapping
