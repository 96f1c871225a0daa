"""A line on the terminal while a long compile lasts."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from oarlock.runtime.log import COMPILES, log

_STDERR = 2  # and not `sys.stderr`, which scripts replace with objects that write their logs
_PATIENCE, _INTERVAL = 1.0, 0.2  # seconds
_WIDTH = 60

stage = ""  # what the compiler is doing
_line = threading.Lock()  # held by the outermost of the compiles under way


@contextmanager
def shown() -> Iterator[None]:
    """The line is wiped at the end. It would garble the debug log, so it gives way to that."""
    if not os.isatty(_STDERR) or log.isEnabledFor(COMPILES) or not _line.acquire(blocking=False):
        yield
        return
    global stage
    stage, done = "reading", threading.Event()
    ticker = threading.Thread(target=_tick, args=[done], daemon=True)
    try:
        with suppress(RuntimeError):  # Python starts no thread while it exits
            ticker.start()
        yield
    finally:
        done.set()
        _line.release()
        if ticker.is_alive():
            ticker.join()


def _tick(done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_PATIENCE):
        return
    while not done.is_set():
        _write(f"oarlock: compiling, {time.monotonic() - start:.0f} s: {stage}")
        done.wait(_INTERVAL)
    _write("")


def _write(text: str) -> None:
    with suppress(OSError):  # the terminal has gone
        os.write(_STDERR, f"\r{text:{_WIDTH}}\r".encode())
