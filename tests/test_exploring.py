"""What `oarlock run --explore` gathers for its page."""

from unittest import mock

import numpy as np
import pytest
from helpers import Built

import oarlock as paddle
from oarlock._cli.explorer import write_page
from oarlock.compiler import dumps, exploring


@pytest.fixture
def explored(monkeypatch):
    monkeypatch.setattr(dumps, "explored", [])
    return dumps.explored


def test_the_graph_leads_into_a_loop_and_out_of_it(explored):
    def function(x):
        return paddle.static.nn.while_loop(lambda y: y < 9, lambda y: y * 2, [x.abs()])[0].sign()

    Built(function, [np.array(-1.0)]).run()
    launches = explored[0].launches
    start, turn, end = (
        max(k for k, x in enumerate(launches) if call in x.calls)
        for call in ("abs", "multiply", "sign")
    )
    assert start in launches[turn].after and turn in launches[end].after


def test_ctrl_c_in_a_compile_leaves_a_page_and_a_compiler(explored, tmp_path):
    built = Built(paddle.abs, [np.array(-1)])
    interrupt = mock.patch.object(exploring, "_rows", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        built.run()
    assert built.run() == [1]
    write_page(explored, None, page := tmp_path / "page.html")
    assert [bool(x.stages) for x in explored] == [False, True] and page.stat().st_size
