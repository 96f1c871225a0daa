"""Makes a test of each case in the `compare_*.py` files."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

from against_paddle.cases import cases_of, outcome

HERE = Path(__file__).parent


def pytest_collect_file(file_path, parent):
    if file_path.match("compare_*.py"):
        return Comparisons.from_parent(parent, path=file_path)
    return None


def pytest_pycollect_makemodule(module_path, parent):
    """pytest also takes any file that the command names for a module of tests."""
    if module_path.match("compare_*.py"):
        return Nothing.from_parent(parent, path=module_path)
    return None


class Nothing(pytest.File):
    def collect(self):
        return []


class Comparisons(pytest.File):
    def collect(self):
        start = self.config.invocation_params.dir
        named = [(start / x.partition("::")[0]).resolve() for x in self.config.args]
        if not any(x.is_relative_to(HERE.resolve()) for x in named):
            pytest.skip("`make compare` runs the comparison with Paddle", allow_module_level=True)
        if not os.environ.get("PEERS_PYTHON") and find_spec("paddle") is None:
            pytest.skip(
                "Paddle is not installed, and PEERS_PYTHON is not set", allow_module_level=True
            )
        for name, case in cases_of(self.path.stem).items():
            item = Comparison.from_parent(self, name=name, case=case)
            if case.differs:
                item.add_marker(pytest.mark.xfail(reason=case.differs, raises=Disagreement))
            yield item

    def setup(self):
        """One process of Paddle computes all the chosen cases."""
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        names = [item.name for item in self.session.items if item.parent is self]
        python = os.environ.get("PEERS_PYTHON") or sys.executable
        self.log = subprocess.run(
            [python, "-m", "against_paddle.compute", self.folder, self.path.stem, *names],
            env=os.environ | {"COMPARED_LIBRARY": "paddle", "PYTHONPATH": str(HERE.parent)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout

    def teardown(self):
        self._scratch.cleanup()

    def expected(self, name):
        if (raised := self.folder / f"{name}.txt").exists():
            if "No module named 'cv2'" in raised.read_text():
                pytest.skip("Paddle's Python needs OpenCV for this case")
            pytest.fail(f"Paddle raised:\n{raised.read_text()}", pytrace=False)
        if not (saved := self.folder / f"{name}.npz").exists():
            pytest.fail(f"Paddle's process ended early:\n{self.log[-2000:]}", pytrace=False)
        with np.load(saved) as arrays:
            return dict(arrays)


class Disagreement(AssertionError):
    pass


def _described(array):
    return f"{array.dtype}{list(array.shape)} {np.array2string(array.ravel(), threshold=12)}"


class Comparison(pytest.Item):
    def __init__(self, *, case, **options):
        super().__init__(**options)
        self.case = case

    def runtest(self):
        expected, actual = self.parent.expected(self.name), outcome(self.case)
        faults = [f"{key}: only one side has it" for key in sorted(expected.keys() ^ actual.keys())]
        for key in filter(actual.__contains__, expected):
            try:
                assert_close(actual[key], expected[key])
            except AssertionError as fault:
                sizes = "".join(f"\n  {x}" for x in str(fault).splitlines() if x.startswith("Max"))
                sides = f"Oarlock {_described(actual[key])}\n  Paddle  {_described(expected[key])}"
                faults.append(f"{key}:\n  {sides}{sizes}")
        if faults:
            raise Disagreement("\n".join(faults))

    def repr_failure(self, excinfo, style=None):
        if isinstance(excinfo.value, Disagreement):
            return str(excinfo.value)
        excinfo.traceback = excinfo.traceback.cut(path=HERE / "cases.py")
        return super().repr_failure(excinfo, style="short")

    def reportinfo(self):
        return self.path, None, self.name
