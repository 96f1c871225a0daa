"""Run by Paddle's Python, as `compute FOLDER STEM NAME...`: saves each result or error."""

import os
import sys
import traceback
from pathlib import Path

import numpy as np

from against_paddle.cases import cases_of, outcome

folder, stem, *names = sys.argv[1:]
cases = cases_of(stem)


def compute(name):
    # The note stays if Paddle crashes.
    (note := Path(folder, f"{name}.txt")).write_text("Its process crashed.")
    try:
        np.savez(Path(folder, f"{name}.npz"), **outcome(cases[name]))
        note.unlink()
    except Exception:
        note.write_text(traceback.format_exc())


def is_tried(name):
    return any(Path(folder, f"{name}.{kind}").exists() for kind in ("npz", "txt"))


# A child does the work, so that after a crash another can go on with the next case.
while left := [name for name in names if not is_tried(name)]:
    if not os.fork():
        for name in left:
            compute(name)
        os._exit(0)
    os.wait()
    if not is_tried(left[0]):
        sys.exit(f"cannot write to {folder}")
