"""The commands that take a model. Each imports only what it needs, when it runs."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable
from importlib import import_module

_MODEL = "a saved model: its folder, its prefix or either of its files"


def add_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    def add(name: str, action: str, help: str, description: str) -> argparse.ArgumentParser:
        parser = add_parser(name, help=help, description=description)
        parser.set_defaults(action=action)
        return parser

    compiling = add(
        "compile",
        "artifacts.compile_model",
        "compile a saved model ahead of time",
        "Compiles a saved model into one file, for oarlock.runtime.load.",
    )
    compiling.add_argument("model", metavar="MODEL", help=_MODEL)
    compiling.add_argument("-o", "--output", metavar="FILE.oar", required=True)
    compiling.add_argument(
        "--target",
        metavar="T",
        action="append",
        help="host (the default), x86-64, x86-64-v3, x86-64-v4, aarch64, sm_80 or sm_90; "
        "repeat it or use commas for several",
    )
    inspecting = add(
        "inspect",
        "artifacts.inspect",
        "describe a saved model or an artifact",
        "Prints the feeds, fetches and weights; then a saved model's calls, or an artifact's "
        "targets, kernels and memory.",
    )
    inspecting.add_argument("file", metavar="MODEL", help=f"{_MODEL}; or an artifact")

    predicting = add(
        "predict", "running.predict", "run a model once", "Runs a model on arrays from .npy files."
    )
    timing = add("bench", "running.bench", "time a model", "Times a model on one set of inputs.")
    for parser, form, meaning in (
        (predicting, "NAME=FILE.npy", "an input"),
        (timing, "NAME=FILE.npy|SHAPE", "an input, or a shape such as 1,3,48,320 to fill"),
    ):
        parser.add_argument("model", metavar="MODEL", help=f"{_MODEL}; or an artifact")
        text = f"{meaning}; a model's only input needs no name"
        parser.add_argument("inputs", metavar=form, nargs="*", default=[], help=text)
    predicting.add_argument("-o", "--output", metavar="FILE.npz", required=True)
    timing.add_argument(
        "--runs", metavar="N", type=_count, default=30, help="how many to time (30)"
    )
    for parser in (predicting, timing):
        parser.add_argument(
            "--device", metavar="D", help="for a saved model: cpu (the default), gpu or gpu:N"
        )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, but got {text!r}")
    return int(text)


def main(options: argparse.Namespace) -> int:
    from oarlock._core.lines import user_line

    module, action = options.action.split(".")
    try:
        lines = getattr(import_module(f"oarlock._cli.{module}"), action)(options)
        for line in lines or ():
            print(line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    except (IndexError, MemoryError, OSError, RuntimeError, TypeError, ValueError) as problem:
        # A command has no line of the user's to point at, nor a function that they called.
        _, line, text = str(problem).rpartition(f"{user_line()}: ")
        if line:
            text = re.sub(r"^(compile_artifact|create_predictor|inspect|run): ", "", text)
        print(f"oarlock {options.command}:", *text.splitlines(), file=sys.stderr)
        return 1
    return 0
