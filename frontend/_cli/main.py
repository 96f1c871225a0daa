"""The `oarlock` command."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import oarlock
from oarlock._cli import models
from oarlock.compiler import dumps


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("oarlock", description="A compiler for Paddle programs.")
    parser.add_argument("--version", action="version", version=f"oarlock {oarlock._RELEASE}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run a script or a module, with Oarlock as its paddle",
        usage="oarlock run [OPTION ...] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description="Runs a script or a module as python would, with Oarlock as its paddle.",
    )
    run.add_argument(
        "--dump-ir", metavar="DIR", type=Path, help="write every stage of each compile under DIR"
    )
    run.add_argument(
        "--profile", action="store_true", help="print the time of each kernel and of each pass"
    )
    run.add_argument(
        "--trace", metavar="FILE", type=Path, help="profile, and write a Chrome trace to FILE"
    )
    run.add_argument(
        "--explore", metavar="FILE.html", type=Path, help="write a page that shows each compile"
    )
    run.add_argument("-m", dest="module", action="store_true", help="run a module, not a script")
    run.add_argument("program", nargs=argparse.REMAINDER, help="what to run, and its arguments")
    check = commands.add_parser(
        "check",
        help="list the names of Paddle that some code uses and Oarlock lacks",
        description="Lists the names of Paddle that some code uses and Oarlock lacks. "
        "It reads the code, and runs none of it.",
    )
    check.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="a script, a notebook or a folder"
    )
    check.set_defaults(action="check.check")
    models.add_commands(commands.add_parser)
    cache = commands.add_parser(
        "cache",
        help="show or clear the cache of compiled code",
        description="Prints the folder and the size of the cache of compiled code, or clears it.",
    )
    cache.add_argument("verb", nargs="?", choices=["show", "clear"], default="show")
    cache.set_defaults(action="cache.show_or_clear")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[1:2] and words[1].startswith("-m") and words[1] != "-m":  # as in python -mpytest
        words[1:2] = "-m", words[1][2:]
    options, rest = parser.parse_known_args(words)
    if rest and ("inputs" not in options or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse takes no inputs after an option
        options.inputs = [*options.inputs, *rest]
    if options.command != "run":
        return models.main(options)
    argv = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not argv:
        parser.error("run needs a script, or -m and a module")
    if not options.module and not os.path.exists(argv[0]):
        parser.error(f"cannot open {argv[0]!r}: there is no such file")
    if options.dump_ir:
        try:
            options.dump_ir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot make the folder {str(options.dump_ir)!r}: {error.strerror}")
        os.environ[dumps.FOLDER_VARIABLE] = str(options.dump_ir.resolve())
    for file in filter(None, (options.trace, options.explore)):
        if file.is_dir() or not file.parent.is_dir():
            parser.error(f"cannot write {str(file)!r}: it is a folder, or lies in none")
        if file.exists() and os.path.exists(argv[0]) and file.samefile(argv[0]):
            parser.error(f"cannot write {str(file)!r}: it is the script")
    if options.profile or options.trace or options.explore:
        return _run_watched(argv, options)
    return _run(argv, options.module)


def _run_watched(argv: list[str], options: argparse.Namespace) -> int:
    from oarlock._cli.profile import report, write_trace
    from oarlock._core.lines import user_line
    from oarlock.compiler import profiling

    trace, page = (file and file.absolute() for file in (options.trace, options.explore))
    profile = profiling.current = profiling.Profile(user_line) if options.profile or trace else None
    dumps.explored = [] if page else None
    process = os.getpid()
    try:
        return _run(argv, options.module)
    finally:
        if os.getpid() == process and dumps.explored is not None:
            from oarlock._cli.explorer import write_page

            write_page(dumps.explored, profile, page)
        if os.getpid() == process and profile:
            if trace:
                write_trace(profile, trace)
            print(report(profile), file=sys.stderr)  # last, as `head` may have closed the pipe


def _run_file(path: str) -> None:
    """Unlike `runpy`, keeps `sys.argv[0]` as it was typed and `__main__` until the process ends."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))


def _run(argv: list[str], is_module: bool) -> int:
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(argv[0]))
    oarlock.install()
    try:
        if is_module:
            runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
        elif os.path.isdir(argv[0]):
            runpy.run_path(argv[0], run_name="__main__")
        else:
            _run_file(os.path.abspath(argv[0]))
    except Exception as error:
        # The traceback starts in the user's code, as it does under python.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0
