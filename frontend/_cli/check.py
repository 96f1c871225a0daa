"""`oarlock check`: the names of Paddle that some code uses and Oarlock lacks."""

from __future__ import annotations

import argparse
import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from oarlock._cli.usage import Usage
from oarlock._out_of_scope import is_stand_in

_MAGIC = re.compile(r"^([ \t]*)(?:\w+[ \t]*=[ \t]*)?[%!][A-Za-z./].*", re.MULTILINE)


def _files(start: Path) -> Iterator[Path]:
    """Hidden folders and installed packages are left out."""
    if not start.is_dir():
        yield start
        return
    for folder, below, names in os.walk(start):
        below[:] = sorted(
            name
            for name in below
            if not name.startswith(".") and name != "site-packages"
            if not Path(folder, name, "pyvenv.cfg").exists()
        )
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix in (".py", ".ipynb") and path.is_file())


def _notebook(data: bytes) -> tuple[str, list[str]]:
    """Its Python without IPython's commands, and where each line of that is."""
    lines, places = [], []
    for number, cell in enumerate(json.loads(data)["cells"], 1):
        text = "".join(cell["source"])
        if cell["cell_type"] == "code" and not re.match(r"\s*%%(?!time|capture)", text):
            own = _MAGIC.sub(r"\1pass", re.sub(r"^%%", "%", text)).split("\n")
            lines += own
            places += [f"cell {number}:{k + 1}" for k in range(len(own))]
    return "\n".join(lines), places


def _read(file: Path) -> tuple[Usage, list[str]]:
    data = file.read_bytes()
    source, places = _notebook(data) if file.suffix == ".ipynb" else (data, [])
    with warnings.catch_warnings(action="ignore"):  # about the script's escapes, say
        return Usage(ast.parse(source, file.name)), places


@cache
def _lack(path: tuple[str, ...], modules: int) -> tuple[tuple[str, ...], str] | None:
    """The part of a name that fails, and why. What a value has is not known, so is not asked."""
    value: Any = import_module("oarlock")
    for count, name in enumerate(path, 1):
        module = ".".join(["oarlock", *path[:count]])
        if count <= modules:
            if name == "__main__" or not hasattr(value, "__path__") or not find_spec(module):
                return path, "is missing"
            value = import_module(module)
        elif not isinstance(value, ModuleType | type) or is_stand_in(value):
            break
        elif hasattr(value, name):
            value = getattr(value, name)
        else:
            return path[:count] if isinstance(value, type) else path, "is missing"
    return (path, "is out of scope") if is_stand_in(value) else None


def check(options: argparse.Namespace) -> Iterator[str]:
    """A line for the first use of each name in each file. Any such line makes the status 1."""
    for start in options.paths:
        if not start.exists():
            raise FileNotFoundError(f"cannot open {str(start)!r}: there is no such file")
    usages, unread = {}, 0
    for file in dict.fromkeys(file for start in options.paths for file in _files(start)):
        try:
            usages[file] = _read(file)
        except (OSError, SyntaxError, ValueError, LookupError, TypeError, RecursionError) as why:
            unread += 1
            yield f"{file}: cannot be read: {type(why).__name__}: {why}"
    patched = {path for usage, _ in usages.values() for path in usage.patched}
    lacking = set()
    for file, (usage, places) in usages.items():
        seen = set()
        for line, path, modules in sorted(usage.uses):
            is_own = any(path[:count] in patched for count in range(len(path) + 1))
            if not is_own and (lack := _lack(path, modules)) and lack not in seen:
                seen.add(lack)
                place = places[line - 1] if places else line
                yield f"{file}:{place}: paddle.{'.'.join(lack[0])} {lack[1]}"
        lacking |= seen
    yield f"Files read: {len(usages)}. Names that Oarlock lacks: {len(lacking)}."
    if lacking or unread:
        raise SystemExit(1)
