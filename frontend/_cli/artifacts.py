"""`oarlock compile` and `oarlock inspect`. Each imports only what it needs, when it runs."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path


def add_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    compiling = add_parser(
        "compile",
        help="compile a saved model ahead of time",
        description="Compiles a saved model into one file, for oarlock.runtime.load.",
    )
    compiling.add_argument(
        "model", metavar="MODEL", help="a prefix, the .json, the .pdiparams, or their folder"
    )
    compiling.add_argument("-o", "--output", metavar="FILE.oar", required=True)
    compiling.add_argument(
        "--target",
        metavar="T",
        action="append",
        help="host (the default), x86-64, x86-64-v3, x86-64-v4, aarch64, sm_80 or sm_90; "
        "repeat it or use commas for several",
    )
    inspecting = add_parser(
        "inspect",
        help="describe an artifact",
        description="Prints an artifact's signature, targets, kernels and memory.",
    )
    inspecting.add_argument("file", metavar="FILE")


def main(options: argparse.Namespace) -> int:
    try:
        if options.command == "compile":
            _compile(options.model, options.output, options.target or ["host"])
        else:
            _inspect(options.file)
    except (IndexError, OSError, RuntimeError, TypeError, ValueError) as problem:
        print(f"oarlock {options.command}:", *str(problem).splitlines(), file=sys.stderr)
        return 1
    return 0


def _compile(model: str, output: str, targets: list[str]) -> None:
    from oarlock._core.lines import user_line
    from oarlock._formats import compiling, loading
    from oarlock._static.scope import Scope

    try:
        path, choices = compiling.destination(output), compiling.chosen(targets)
        files, scope = find_model(model), Scope()
        if path.exists() and any(file.exists() and path.samefile(file) for file in files):
            raise ValueError(f"cannot write {output}: it is a file of the model itself")
        loaded = loading.load(*files, scope, "compile_artifact")
        feeds = [(name, variable._node) for name, variable in loaded.feeds.items()]
        fetches = [(name, variable._node) for name, variable in loaded.fetches]
        compiling.write_artifact(path, feeds, fetches, loaded.program, choices, scope)
    except (IndexError, RuntimeError, TypeError, ValueError, OSError) as problem:
        # A command has no line of the user's to point at.
        text = str(problem).rpartition(f"{user_line()}: ")[2]
        raise ValueError(text.removeprefix("compile_artifact: ")) from None


def find_model(given: str) -> tuple[Path, Path]:
    """The program's file and the parameters'."""
    path = Path(given)
    if path.is_file() and path.suffix != ".pdiparams":
        return path, path.with_suffix(".pdiparams")
    prefix = given.removesuffix(".pdiparams")
    programs = [Path(prefix + suffix) for suffix in (".json", ".pdmodel")]
    found = [file for file in programs if file.is_file()][:1]
    if path.is_dir():
        inside = [file for file in sorted(path.glob("*.json")) if _is_program(file)]
        found += inside or sorted(path.glob("*.pdmodel"))
    if len(found) > 1:
        raise ValueError(f"{given} could mean {' or '.join(map(str, found))}; name one of them")
    if not found and path.is_dir():
        raise ValueError(f"the folder {given} holds no saved model")
    if not found:
        missing = given if path.suffix in (".json", ".pdmodel") else programs[0]
        raise ValueError(f"cannot find the model: there is no file {missing}")
    return found[0], found[0].with_suffix(".pdiparams")


def _is_program(file: Path) -> bool:
    """Exported folders hold other JSON too, and archives from macOS add hidden twins."""
    if file.name.startswith("._") or not file.is_file():
        return False
    return file.with_suffix(".pdiparams").exists() or b'"base_code"' in file.read_bytes()


def _inspect(file: str) -> None:
    from oarlock._cli.description import describe
    from oarlock.runtime import oar

    try:
        contents = oar.read(file)
    except OSError as problem:
        raise ValueError(f"cannot read {file}: {problem.strerror}") from None
    except ValueError as cause:
        raise ValueError(f"cannot read {file}: {cause}") from None
    text = "\n".join(describe(contents, os.path.getsize(file)))
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding))
