"""Writes docs/coverage.md: which of Paddle's names Oarlock has, and where it differs on purpose.

Usage: python tools/write_coverage.py PYTHON, where PYTHON has the real Paddle.
"""

import ast
import inspect
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import oarlock
from oarlock._out_of_scope import is_stand_in

DOCS = Path(__file__).resolve().parent.parent / "docs"
NAMESPACES = [
    "paddle", "paddle.Tensor", "paddle.nn", "paddle.nn.functional", "paddle.nn.initializer",
    "paddle.nn.utils", "paddle.linalg", "paddle.fft", "paddle.signal", "paddle.optimizer",
    "paddle.optimizer.lr", "paddle.autograd", "paddle.io", "paddle.metric", "paddle.callbacks",
    "paddle.static", "paddle.static.nn", "paddle.amp", "paddle.distribution",
    "paddle.vision.models", "paddle.vision.transforms", "paddle.vision.ops",
    "paddle.vision.datasets", "paddle.jit", "paddle.device", "paddle.device.cuda", "paddle.cuda",
    "paddle.utils", "paddle.version",
]  # fmt: skip

# A Tensor has no `__all__`. Its list is that of the functions that Paddle makes methods of.
ASK = """
import importlib, json, sys, paddle
def names(space):
    if space == "paddle.Tensor":
        return [x for x in paddle.tensor.tensor_method_func if hasattr(paddle.Tensor, x)]
    return importlib.import_module(space).__all__
print(json.dumps([paddle.__version__, {x: sorted(set(names(x))) for x in sys.argv[1:]}]))
"""


def only_raises(value: Any) -> bool:
    """Whether a function, or the constructor of a class, is one `raise`."""
    function = value.__init__ if isinstance(value, type) else value
    if not inspect.isfunction(function) or not inspect.getsourcefile(inspect.unwrap(function)):
        return False
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):  # generated, or a lambda in the middle of a statement
        return False
    if not isinstance(definition, ast.FunctionDef):
        return False
    return isinstance(definition.body[-1], ast.Raise) and all(
        isinstance(statement, ast.Assign | ast.Expr) for statement in definition.body[:-1]
    )


def exists(name: str) -> bool:
    value: Any = oarlock
    for part in name.split(".")[1:]:
        if not hasattr(value, part):
            return False
        value = getattr(value, part)
    return not is_stand_in(value) and not only_raises(value)


def differences() -> list[str]:
    """Links to the sections that hold them, each with the cases in its table."""
    lines = []
    for file in sorted(DOCS.glob("*.md")):
        text = file.read_text()
        sections = re.findall(r"^#+ (Differences from Paddle.*)\n((?:(?!#+ ).*\n)*)", text, re.M)
        for heading, body in sections if file.name != "coverage.md" else []:
            anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            title = text.splitlines()[0].lstrip("# ")
            body = body.strip().replace("](#", f"]({file.name}#")
            lines += [f"### [{title}]({file.name}#{anchor})", "", body, ""]
    return lines


def page(version: str, names: dict[str, list[str]]) -> str:
    missing = {space: [x for x in names[space] if not exists(f"{space}.{x}")] for space in names}

    def row(label: str, total: int, lacking: int) -> str:
        return f"| {label} | {total - lacking} | {total} | {1 - lacking / total:.1%} |"

    listed = {space: " ".join(f"`{x}`" for x in lacking) for space, lacking in missing.items()}
    lines = [
        "# Coverage of Paddle's API",
        "",
        "`python tools/write_coverage.py PYTHON` writes this page, where `PYTHON` has Paddle.",
        f"It counts the names in each `__all__` of Paddle {version}, and for `Tensor`",
        "the functions that are methods. A name that only raises an error counts as missing.",
        "[`oarlock check`](commands.md#checking-a-script) finds the missing names in your code.",
        "",
        "| Namespace | Oarlock | Paddle | Share |",
        "|---|--:|--:|--:|",
        *(row(f"`{space}`", len(names[space]), len(missing[space])) for space in names),
        row("All", sum(map(len, names.values())), sum(map(len, missing.values()))),
        "",
        "## Missing names",
        "",
        "| Namespace | Names |",
        "|---|---|",
        *(f"| `{space}` | {text} |" for space, text in listed.items() if text),
        "",
        "## Deliberate differences",
        "",
        "These are gathered from the pages that the headings link to. Change them there.",
        "",
        *differences(),
    ]
    return "\n".join(lines)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    answer = subprocess.check_output([sys.argv[1], "-c", ASK, *NAMESPACES], text=True)
    (DOCS / "coverage.md").write_text(page(*json.loads(answer.splitlines()[-1])))


if __name__ == "__main__":
    main()
