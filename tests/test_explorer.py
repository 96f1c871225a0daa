"""The page of `oarlock run --explore`, in headless Chromium."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")

expect.set_options(timeout=30_000)

MARKUP = "</script><img src=x onerror='document.title=1'>$data"
SCRIPT = f"""import numpy as np, paddle  # {MARKUP}
paddle.to_tensor([1]) + 1
paddle.enable_static()
x = paddle.static.data({MARKUP!r}, [8, 8])
y = paddle.tanh(x @ x)
z = y.sum(1)
paddle.static.Executor().run(feed={{x.name: np.ones((8, 8), "float32")}}, fetch_list=[z])
raise SystemExit(3)
"""


def test_a_line_leads_through_every_stage(tmp_path):
    script, file = tmp_path / "<b>:main.py", tmp_path / "page.html"
    script.write_text(SCRIPT)
    command = [sys.executable, "-m", "oarlock", "run", "--profile", "--explore", file, script]
    assert subprocess.run(command, capture_output=True).returncode == 3

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        def shows(selector, text):
            expect(page.locator(selector).filter(has_text=text).first).to_be_visible()

        shows("#source .row", MARKUP)
        page.get_by_text("z = y.sum(1)").click()
        expect(page.locator("#view .chosen")).to_have_count(1)
        shows("#view .chosen", "pd.call @sum")
        press("simplify")
        shows("#view .chosen", "prim.reduce_sum")
        press("lower-to-loops")
        shows("#view .chosen", "loop.for")
        for stage, start in (("llvm", "@kernel1("), ("assembly", "kernel1:")):
            press(stage)
            shows("#view .near", start)
            expect(page.locator("#view .near", has_text="kernel0")).to_have_count(0)

        press("fuse")
        press("Diff")
        shows(".removed", "prim.tanh")
        shows(".added", "kernel.launch")
        press("Kernels")
        shows(".launch", "sum, tanh")
        shows(".launch.chosen .refusal", "Apart from kernel0: a matrix product takes only")
        shows(".detail", "<b>:main.py:5")
        shows(".time", "µs")
        expect(page.locator("path.refused")).to_have_count(1)

        page.get_by_text("paddle.to_tensor([1]) + 1").click()
        shows(".launch.chosen", "add")
        assert (errors, requests, page.title()) == ([], [file.as_uri()], "Oarlock explorer")
