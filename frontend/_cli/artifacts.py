"""`oarlock compile` and `oarlock inspect`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from oarlock._cli.description import describe, describe_model
from oarlock._formats.locating import Files, locate
from oarlock.runtime import oar

if TYPE_CHECKING:
    from oarlock._formats.reading.model import Model
    from oarlock._static.scope import Scope


def is_artifact(given: str) -> bool:
    """By its name or by how it begins, so that a damaged one is still reported as an artifact."""
    if not os.path.isfile(given):
        return given.endswith(".oar") and not os.path.isdir(given)
    with open(given, "rb") as file:
        return given.endswith(".oar") or file.read(4)[1:] == oar.MAGIC[1:4]


def destination(given: str, sources: Iterable[Path]) -> Path:
    path = Path(given)
    if given.endswith("/") or (path.exists() and not path.is_file()):
        raise ValueError(f"cannot write {given!r}: it is a folder or a device")
    if path.exists() and any(file.exists() and path.samefile(file) for file in sources):
        raise ValueError(f"cannot write {given}: it is a file of the model, or an input")
    return path


def _loaded(files: Files) -> tuple[Model, Scope]:
    import oarlock._api  # noqa: F401  # for every function that a program may call
    from oarlock._formats.loading import load
    from oarlock._static.scope import Scope

    return load(*files, scope := Scope(), "inspect"), scope


def compile_model(options: argparse.Namespace) -> None:
    from oarlock._formats import compiling
    from oarlock.compiler import progress

    choices = compiling.chosen(options.target or ["host"])
    if is_artifact(options.model) and os.path.exists(options.model):
        raise ValueError(f"{options.model} is compiled already; give the saved model")
    files = locate(options.model, "compile_artifact")
    path = destination(options.output, files)
    with progress.shown():
        loaded, scope = _loaded(files)
        feeds = [(name, variable._node) for name, variable in loaded.feeds.items()]
        fetches = [(name, variable._node) for name, variable in loaded.fetches]
        compiling.write_artifact(path, feeds, fetches, loaded.program, choices, scope)


def inspect(options: argparse.Namespace) -> Iterable[str]:
    given = options.file
    if not is_artifact(given):
        files = locate(given, "inspect")
        return describe_model(files, _loaded(files)[0])
    try:
        contents = oar.read(given)
    except OSError as problem:
        raise ValueError(f"cannot read {given}: {problem.strerror}") from None
    except ValueError as cause:
        raise ValueError(f"cannot read {given}: {cause}") from None
    return describe(contents, os.path.getsize(given))
