"""Runs checks in a process of their own, since they may crash or hang."""

import faulthandler
import gc
import multiprocessing
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from random_programs.judging import Unjudged

PATIENCE = 900  # seconds for one program


@cache
def _pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _collect_seldom)


def _collect_seldom():
    """The compiler turns the collector off, but `check` runs the passes by itself."""
    gc.freeze()
    gc.set_threshold(200_000)


def apart(function, *arguments):
    """A verdict, and the function's result or what went wrong."""
    try:
        return _pool().submit(_judged, function, *arguments).result()
    except BrokenProcessPool:
        _pool.cache_clear()
        return "crash or hang", ""


def _judged(function, *arguments):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    try:
        return "right", function(*arguments)
    except Unjudged as error:
        return "unjudged", str(error)
    except Exception as error:
        return type(error).__name__, traceback.format_exc(-3)
