"""Writes docs/reference.md from the docstrings of the passes and the ops."""

import dataclasses
import inspect
from pathlib import Path

from oarlock._cli.opt import DIALECTS, PASSES
from oarlock.compiler.passes.expand_calls import ExpandCalls
from oarlock.compiler.pipeline import OPTIONAL
from oarlock.dialects.prim.base import Primitive

PAGE = Path(__file__).resolve().parent.parent / "docs/reference.md"
HEAD = """# Passes and ops

`python tools/write_reference.py` writes this page from the source. The IR may change in any
release. Kernels also use xDSL's `arith`, `math` and `vector`.
"""


def link(thing, text):
    _, folder, *rest = thing.__module__.split(".")
    return f"[`{text}`](../{'/'.join([folder, *rest])}.py)"


def passes():
    yield "## Passes\n\nThey are in the order for a CPU, and then come those for a GPU alone.\n"
    for name, step in (PASSES | {ExpandCalls.name: ExpandCalls}).items():
        yield f"### {link(step, name)}\n\n{inspect.getdoc(step)}\n"
        fields = (x for x in dataclasses.fields(step) if x.default is not dataclasses.MISSING)
        options = ", ".join(f"`{x.name}={str(x.default).lower()}`" for x in fields)
        notes = [f"Options: {options}."] * bool(options) + ["It is optional."] * (name in OPTIONAL)
        if notes:
            yield " ".join(notes) + "\n"


def meaning(op):
    """An op without a docstring is what its NumPy meaning says."""
    text = " ".join((op.__dict__.get("__doc__") or "").split()).replace("|", "\\|")
    if not text and issubclass(op, Primitive):
        is_numpys = type(op.reference).__name__ == "ufunc"
        text = f"`numpy.{op.reference.__name__}`." if is_numpys else ""
    return text


def ops():
    for dialect in DIALECTS:
        operations = sorted(dialect.operations, key=lambda op: op.name)
        if operations[0].__module__.startswith("oarlock."):
            yield f"## `{dialect.name}`\n\n| Op | Meaning |\n|---|---|"
            yield from (f"| {link(op, op.name)} | {meaning(op)} |" for op in operations)
            yield ""


def text():
    return "\n".join([HEAD, *passes(), *ops()])


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
