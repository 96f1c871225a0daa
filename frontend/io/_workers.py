"""Processes that make batches. They are forked, as scripts have no `__main__` guard."""

from __future__ import annotations

import os
import pickle
import random
import signal
import sys
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oarlock._core import randomness
from oarlock._core.lines import error
from oarlock._core.state import process

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_PATIENCE = 1.0  # seconds between looks at a silent worker, and before one is killed


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None
# A worker leaves when its connection closes, so no child may keep the parent's end open.
_parent_ends: weakref.WeakSet[Connection] = weakref.WeakSet()


def _close_parent_ends() -> None:
    for end in list(_parent_ends):
        end.close()


os.register_at_fork(after_in_child=_close_parent_ends)


def get_worker_info() -> WorkerInfo | None:
    """In a `DataLoader`'s worker, its `id`, `num_workers`, `dataset` and `seed`."""
    return _info


def _failure(problem: BaseException) -> bytes:
    assert _info is not None
    trace = "".join(traceback.format_exception(problem))
    try:
        portable = pickle.loads(pickle.dumps(problem))
    except Exception:  # its class may be local, or take other arguments than it keeps
        portable = RuntimeError(f"{type(problem).__name__}: {problem}")
    portable.add_note(f"In DataLoader worker {_info.id}:\n{trace}")
    return pickle.dumps((portable, None))


def _serve(
    info: WorkerInfo, end: Connection, work: Callable[[Any], Any], start: Callable[[int], Any]
) -> None:
    """Threads do the talking, so that neither process ever waits for the other to read."""
    global _info
    _info, process.gpu = info, None  # CUDA does not survive a fork
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tasks, answers = SimpleQueue[bytes](), SimpleQueue[bytes]()

    def relay(source: Callable[[], bytes], sink: Callable[[bytes], None]) -> None:
        try:
            while True:
                sink(source())
        finally:
            try:
                sys.stdout.flush()
            finally:
                os._exit(0)

    Thread(target=relay, args=(end.recv_bytes, tasks.put), daemon=True).start()
    Thread(target=relay, args=(answers.get, end.send_bytes), daemon=True).start()
    for seed in (random.seed, np.random.seed, randomness.seed):
        seed(info.seed)
    started = False
    while True:
        task = pickle.loads(tasks.get())
        try:
            if not started:
                start(info.id)
                started = True
            answers.put(pickle.dumps((None, work(task)), pickle.HIGHEST_PROTOCOL))
        except Exception as problem:
            answers.put(_failure(problem))


def _stop(owner: int, workers: list[tuple[Any, Connection]]) -> None:
    if os.getpid() != owner:
        return
    for _, end in workers:
        end.close()
    deadline = time.monotonic() + _PATIENCE
    for worker, _ in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        worker.kill()
        worker.join()


class Workers:
    """Each runs `start` with its number, and then `work` on its tasks, in order.

    They end on `close()`, when this object is dropped, and when their parent dies.
    """

    def __init__(
        self, count: int, dataset: Any, work: Callable[[Any], Any], start: Callable[[int], Any]
    ) -> None:
        import multiprocessing  # slow to import

        self._workers: list[tuple[Any, Connection]] = []
        self.close = weakref.finalize(self, _stop, os.getpid(), self._workers)
        context, seed = multiprocessing.get_context("fork"), int(np.random.randint(sys.maxsize))
        for number in range(count):
            ours, theirs = context.Pipe()
            _parent_ends.add(ours)
            info = WorkerInfo(number, count, dataset, (seed + number) % 2**32)
            worker = context.Process(target=_serve, args=(info, theirs, work, start), daemon=True)
            with theirs:
                worker.start()
            self._workers.append((worker, ours))

    def send(self, number: int, task: Any) -> None:
        with suppress(ConnectionError):  # `receive` reports the death, after the earlier batches
            self._workers[number][1].send(task)

    def receive(self, number: int, timeout: float) -> Any:
        """The answer to that worker's oldest task. A timeout of 0 is none."""
        worker, end = self._workers[number]
        deadline = time.monotonic() + (timeout or np.inf)
        try:
            while not end.poll(min(_PATIENCE, deadline - time.monotonic())):
                if not worker.is_alive():  # a process that it started holds its end open
                    raise EOFError
                if time.monotonic() >= deadline:
                    text = f"worker {number} gave no batch within the timeout of {timeout} s"
                    raise error(RuntimeError, "DataLoader", text)
            problem, answer = end.recv()
        except (EOFError, OSError):
            worker.join(_PATIENCE)
            code = worker.exitcode or 0
            cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"status {code}"
            raise error(RuntimeError, "DataLoader", f"worker {number} died: {cause}") from None
        if problem is not None:
            raise problem
        return answer
