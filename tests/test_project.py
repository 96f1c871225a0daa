"""The layers, the packaging, the examples and the docs."""

import ast
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import oarlock
from oarlock._cli.opt import PASSES

ROOT = Path(__file__).parent.parent
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]

MAY_IMPORT = {
    "runtime": {"runtime"},
    "dialects": {"dialects"},
    "compiler": {"compiler", "dialects", "runtime"},
}
# Each part of the front end may import those before it, and no public module.
FRONTEND_ORDER = ["_core", "_eager", "_static", "_ops", "_layers", "_formats", "_jit"]
MAY_IMPORT |= {
    f"frontend/{part}": {"compiler", "dialects", "runtime", *FRONTEND_ORDER[: position + 1]}
    for position, part in enumerate(FRONTEND_ORDER)
}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "oarlock")


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    for file in (ROOT / folder).rglob("*.py"):
        assert set(imported_parts(file)) <= MAY_IMPORT[folder], file


def test_every_package_goes_into_the_wheel():
    found = {
        ".".join([package, *file.relative_to(ROOT / folder).parts[:-1]])
        for package, folder in SETUP["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert found == set(SETUP["packages"])


@pytest.mark.parametrize("name", PASSES)
def test_every_pass_has_a_lit_test(name):
    assert name in (ROOT / f"tests/lit/{name.replace('-', '_')}.mlir").read_text().splitlines()[0]


def run_script(script, folder):
    command = [sys.executable, "-m", "oarlock", "run", "--dump-ir", "ir", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_training_example_learns(tmp_path):
    answer = run_script(ROOT / "examples/train_and_serve.py", tmp_path).split()[-1]
    assert float(answer) == pytest.approx(0.84, abs=0.1)


@pytest.mark.parametrize("mode", ["dygraph", "static"])
def test_the_digits_example_reads_held_out_digits(mode, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", oarlock)
    main, startup = oarlock.static.Program(), oarlock.static.Program()
    with oarlock.static.program_guard(main, startup):
        runpy.run_path(ROOT / f"examples/digits_{mode}.py")
    assert float(capsys.readouterr().out.split()[-1]) > 0.97


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{x}.md" for x in ("gpu", "control-flow", "autograd", "jit"))]
)
def test_a_pages_example_prints_what_it_says(page, tmp_path):
    (tmp_path / "main.py").write_text(blocks(page, "python")[0])
    assert f"# {run_script('main.py', tmp_path)}" in (ROOT / page).read_text()


@pytest.mark.parametrize("page", ["layers", "mixed-precision", "saved-models"])
def test_a_pages_silent_example_runs(page, tmp_path):
    (tmp_path / "main.py").write_text(blocks(f"docs/{page}.md", "python")[0])
    assert run_script("main.py", tmp_path) == ""


def test_the_guide_shows_what_the_compiler_prints(tmp_path):
    """Its excerpts from after `plan-memory` are for AVX-512, so that width is set."""
    source = blocks("docs/guide.md", "python")[0]
    setup = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); import helpers\n"
    (tmp_path / "main.py").write_text(f"{setup}helpers.targeting('512-bit').start()\n{source}")
    run_script("main.py", tmp_path)
    stages = [" ".join(file.read_text().split()) for file in tmp_path.glob("ir/*/*.mlir")]
    for block in blocks("docs/guide.md", "mlir"):
        pieces = [" ".join(piece.split()) for piece in block.split("...")]
        assert any(all(piece in stage for piece in pieces) for stage in stages), block


def test_the_examples_of_extending_run(tmp_path):
    (tmp_path / "main.py").write_text(
        "\n".join([*blocks("docs/extending.md", "python"), "print(x)"])
    )
    assert run_script("main.py", tmp_path).startswith("Tensor")


def test_the_reference_is_current_and_explains_every_op():
    text = runpy.run_path(ROOT / "tools/write_reference.py")["text"]()
    assert text == (ROOT / "docs/reference.md").read_text(), "run tools/write_reference.py"
    assert "|  |" not in text


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], file
