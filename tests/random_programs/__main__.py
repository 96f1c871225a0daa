"""Checks the programs of a range of seeds, and writes a small script for each failure."""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path

from helpers import EVERYWHERE

from oarlock.compiler.pipeline import OPTIONAL
from oarlock.dialects.prim import PRIMITIVES
from random_programs.judging import check, trials
from random_programs.shrinking import shrunk
from random_programs.worker import apart
from random_programs.writing import MOST_ELEMENTS, MOST_STEPS, random_script


def report(script, tried, verdict, details, folder):
    tried = {name: off for name, off in tried.items() if f"\non {name}" in details} or tried
    small = shrunk(script, lambda candidate: apart(check, candidate, tried)[0] == verdict)
    lines = [verdict, *str(apart(check, small, tried)[1]).splitlines()]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed{script.seed}.py").write_text("".join(f"# {x}\n" for x in lines) + str(small))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="for the failures")
    parser.add_argument(
        "--brief", action="store_true", help="run each program on one target, with all its passes"
    )
    parser.add_argument("--steps", type=int, default=MOST_STEPS, help="the most in a program")
    parser.add_argument("--elements", type=int, default=MOST_ELEMENTS, help="the most in a tensor")
    options = parser.parse_args()
    os.environ.setdefault("OARLOCK_GPU", "emulate")
    os.environ.setdefault("OARLOCK_NUM_THREADS", "3")
    verdicts, met = Counter(), Counter()
    for seed in range(options.first, options.first + options.count):
        verdict, details = apart(random_script, seed, options.steps, options.elements)
        if script := verdict == "right" and details:
            tried = {EVERYWHERE[seed % len(EVERYWHERE)]: []} if options.brief else trials(seed)
            verdict, details = apart(check, script, tried)
        verdicts[verdict] += 1
        if verdict == "right":
            met.update(details)
            continue
        print(f"seed {seed}: {verdict}: {details.strip()}", flush=True)
        if script and verdict != "unjudged":
            report(script, tried, verdict, details, options.out)
    unmet = [name for name in PRIMITIVES if f"prim.{name}" not in met]
    print(f"programs that ran without a pass: { {name: met[name] for name in sorted(OPTIONAL)} }")
    print(f"{dict(verdicts)}; primitives that no program had: {', '.join(unmet) or 'none'}")
    return bool(verdicts.keys() - {"right", "unjudged"})


if __name__ == "__main__":
    sys.exit(main())
