"""Where the stages of each compile go, when someone asks to see them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from oarlock.runtime.log import IR, LLVM, log

if TYPE_CHECKING:
    from oarlock.compiler.exploring import Explored

# In the environment, so that child processes dump too. `oarlock run --dump-ir` sets it.
FOLDER_VARIABLE = "_OARLOCK_DUMP_IR"

explored: list[Explored] | None = None  # the compiles so far, under `oarlock run --explore`


def wanted() -> bool:
    return explored is not None or _is_dumping()


def _is_dumping() -> bool:
    return FOLDER_VARIABLE in os.environ or log.isEnabledFor(IR)


def _new_folder(root: Path, name: str) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for number in count(sum(1 for _ in root.iterdir())):
        folder = root / f"{number:03}-{re.sub(r'[^A-Za-z0-9_]', '_', name)}"
        try:
            folder.mkdir()
        except FileExistsError:  # another process was faster
            continue
        break
    return folder


def observer(name: str) -> Callable[[str, str], None] | None:
    if not _is_dumping():
        return None
    root = os.environ.get(FOLDER_VARIABLE)
    folder = _new_folder(Path(root), name) if root else None

    def observe(file: str, text: str) -> None:
        log.log(IR if file.endswith(".mlir") else LLVM, "%s: %s\n%s", name, file, text)
        if folder:
            (folder / file).write_text(text, encoding="utf-8")

    return observe


def exploration(name: str) -> Explored | None:
    if explored is None:
        return None
    from oarlock.compiler.exploring import Explored

    explored.append(Explored(name))
    return explored[-1]
