"""`oarlock check`."""

import json

import pytest

from oarlock._cli.main import main


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(files, *paths):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            status = main(["check", *(paths or files)])
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().out.splitlines()

    return run


def test_it_follows_imports_and_runs_nothing(check, tmp_path):
    source = """\
import paddle as pd, paddle.fluid.layers
import paddle.distributed as dist
from paddle.nn import Linear, Conv9D, functional
F = functional
open("ran", "w")
def step(x, pd=None):
    return F.relu9(x), F.relu(x), pd.shadowed, late.nothing, dist.get_rank()
import paddle.optimizer as late
dist.all_reduce(pd.Tensor.nothing, pd.float32.name, F.relu9)
pd.mine = 1
pd.mine.anything
"""
    assert check({"a.py": source}) == (
        1,
        [
            "a.py:1: paddle.fluid.layers is missing",
            "a.py:3: paddle.nn.Conv9D is missing",
            "a.py:7: paddle.nn.functional.relu9 is missing",
            "a.py:7: paddle.optimizer.nothing is missing",
            "a.py:9: paddle.Tensor.nothing is missing",
            "a.py:9: paddle.distributed.all_reduce is out of scope",
            "Files read: 1. Names that Oarlock lacks: 6.",
        ],
    )
    assert not (tmp_path / "ran").exists()


def test_files_as_users_save_them(check):
    files = {
        "bom.py": b"\xef\xbb\xbfimport paddle\r\npaddle.add\r\n",
        "gbk.py": "# coding: gbk\nimport paddle  # 飞桨\n'\\d'\n".encode("gbk"),
        ".venv/hidden.py": "import paddle.nothing",
    }
    assert check(files, ".") == (0, ["Files read: 2. Names that Oarlock lacks: 0."])


def test_notebooks_and_files_that_cannot_be_read(check):
    cells = [["!pip install x\n", "import paddle"], ["%%bash\n", "a b"], ["%time 1\n", "paddle.no"]]
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": x} for x in cells]})
    status, lines = check({"old.py": "print 1", "a.ipynb": notebook})
    assert status == 1 and lines[0].startswith("old.py: cannot be read: SyntaxError")
    assert lines[1] == "a.ipynb:cell 3:2: paddle.no is missing"
    assert check({}, "absent.py") == (1, [])
