"""Writes the page of `oarlock run --explore`: one file, which fetches nothing."""

from __future__ import annotations

import base64
import gzip
import json
import linecache
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from importlib import resources
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Any

from oarlock.compiler.exploring import Explored, Row, Stage
from oarlock.compiler.profiling import Profile
from oarlock.runtime.files import write_atomically

# A pass renumbers values, which is no change to a reader.
_NUMBERED = re.compile(r"%\d+")


def write_page(programs: Sequence[Explored], profile: Profile | None, path: Path) -> None:
    """The data is in base64, so nothing of the user's can be taken for markup."""
    shown = {number: x for number, x in enumerate(programs) if x.stages}  # Ctrl-C may leave none
    lines = {line for x in shown.values() for row in x.stages[0].rows for line in row.lines}
    files = sorted({line.rpartition(":")[0] for line in lines})
    data = {
        "sources": {file: [text.rstrip() for text in linecache.getlines(file)] for file in files},
        "programs": [_program(x, _times(number, profile)) for number, x in shown.items()],
    }
    packed = base64.b64encode(gzip.compress(json.dumps(data).encode(), 6, mtime=0)).decode()
    folder = resources.files(__package__)
    page, style, script = (
        folder.joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    text = Template(page).substitute(style=style, script=script, data=packed)
    write_atomically(path, [text.encode()])


def _program(explored: Explored, microseconds: dict[str, float]) -> dict[str, Any]:
    stages = explored.stages
    changes = (
        list(_changes(old, new)) if old and new.file.endswith(".mlir") else None
        for old, new in zip([None, *stages], stages, strict=False)
    )
    return {
        "name": explored.name,
        "stages": [x._asdict() | {"changes": y} for x, y in zip(stages, changes, strict=True)],
        "launches": [
            x._asdict() | {"microseconds": microseconds.get(x.kernel)} for x in explored.launches
        ],
    }


def _times(number: int, profile: Profile | None) -> dict[str, float]:
    """Of a run of each kernel. Stages are timed together, and each shows the time of all."""
    nanoseconds, runs = Counter[str](), Counter[str]()
    for site, total in profile.totals.items() if profile else ():
        for name in site.kernel.split("+") if site.program == number else ():
            nanoseconds[name] += total.nanoseconds
            runs[name] += total.runs
    return {name: nanoseconds[name] / count / 1e3 for name, count in runs.items()}


def _changes(old: Stage, new: Stage) -> Iterator[tuple[int, int]]:
    """The positions in both of each row that has stayed.

    Kernels are compared one by one, as the time to compare grows faster than the text.
    """
    before = _by_kernel(old.rows)
    for name, (positions, texts) in _by_kernel(new.rows).items():
        old_positions, old_texts = before.get(name, ([], []))
        if texts == old_texts:
            yield from zip(old_positions, positions, strict=True)
            continue
        for a, b, count in SequenceMatcher(None, old_texts, texts).get_matching_blocks():
            yield from zip(old_positions[a : a + count], positions[b : b + count], strict=True)


def _by_kernel(rows: Sequence[Row]) -> dict[str, tuple[list[int], list[str]]]:
    found: dict[str, tuple[list[int], list[str]]] = {}
    for name, run in groupby(range(len(rows)), key=lambda k: rows[k].kernel):
        positions, texts = found.setdefault(name, ([], []))
        for k in run:
            positions.append(k)
            texts.append(_NUMBERED.sub("%", rows[k].text.strip()))
    return found
