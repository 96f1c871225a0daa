"""Run by Paddle's Python, as `compute FOLDER STEM NAME...`: saves each result or error."""

import sys
import traceback
from pathlib import Path

import numpy as np

from against_paddle.cases import cases_of, outcome

folder, stem, *names = sys.argv[1:]
for name in names:
    print(f"Paddle is at {name}", flush=True)
    try:
        np.savez(Path(folder, f"{name}.npz"), **outcome(cases_of(stem)[name]))
    except Exception:
        Path(folder, f"{name}.txt").write_text(traceback.format_exc())
