#!/usr/bin/env python3
"""Times Oarlock beside Paddle, JAX and PyTorch in one interleaved run, checking every result."""

import argparse
import json
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from workload import REGISTRY, load  # noqa: E402

HERE = Path(__file__).resolve().parent
WORKLOADS = [HERE / name for name in ("workloads.py", "models.py", "varied.py")]
CONTENDERS = {
    "paddle-eager": ("on_paddle", "eager"),
    "paddle-static": ("on_paddle", "static"),
    "paddle-infer": ("on_paddle", "predictor"),
    "jax": ("on_jax", "compiled"),
    "torch-eager": ("on_torch", "eager"),
    "torch-compile": ("on_torch", "compiled"),
    "oarlock-eager": ("on_paddle", "eager"),
    "oarlock": ("on_paddle", "static"),
}
REFERENCE = "paddle-eager"
PEERS = ("paddle", "jax", "torch")
PADDLE_PROGRAMS = ("paddle-eager", "paddle-static", "oarlock-eager", "oarlock")  # that can train


class Contender:
    """A worker process, stopped between requests so that its idle threads disturb no other."""

    def __init__(self, name, workloads, scratch):
        if name.startswith("oarlock"):
            python = [sys.executable, "-m", "oarlock", "run"]
        else:
            python = [subprocess.check_output(HERE / "peers", text=True).strip()]
        threads = str(len(os.sched_getaffinity(0)))
        self.command = [*python, HERE / "worker.py", *CONTENDERS[name], *workloads]
        self.log = Path(scratch, f"{name}.log").open("w")  # noqa: SIM115  (it outlives the call)
        self.env = os.environ | {
            "OMP_NUM_THREADS": threads,
            "MKL_NUM_THREADS": threads,
            "OARLOCK_CACHE_DIR": f"{scratch}/{name}",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.process = None

    def ask(self, request):
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
            self.process = subprocess.Popen(self.command, env=self.env, text=True, **pipes)
        self.process.send_signal(signal.SIGCONT)
        print(request, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply:
            self.close()
            return {"error": f"the process ended; see {self.log.name}"}
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(reply)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None


def agrees(sample, reference):
    """Whether each output is within 0.1% of the reference, in the Euclidean norm."""
    return len(sample) == len(reference) and all(
        len(ours) == len(theirs) and math.dist(ours, theirs) <= 1e-3 * math.hypot(*theirs)
        for ours, theirs in zip(sample, reference, strict=True)
    )


def measure(name, contenders, rounds):
    results = {who: c.ask(f"prepare {name}") for who, c in contenders.items()}
    reference = results[REFERENCE]["sample"]
    for result in results.values():
        if "error" not in result and not agrees(result.pop("sample"), reference):
            result["error"] = "wrong result"
    for _ in range(rounds):
        for who, result in results.items():
            if "error" not in result:
                reply = contenders[who].ask("time")
                if "seconds" in reply:
                    reply["seconds"] = min(reply["seconds"], result.get("seconds", math.inf))
                result.update(reply)
    return results


def best(results, prefixes):
    times = [
        r["seconds"] for who, r in results.items() if who.startswith(prefixes) and "error" not in r
    ]
    return min(times, default=math.inf)


def speedup(results, subject, prefixes):
    """How many times faster `subject` is than the best of those peers; 0 where it failed."""
    failed = "error" in results[subject]
    return 0.0 if failed else best(results, prefixes) / results[subject]["seconds"]


def geomean(ratios):
    return statistics.geometric_mean(ratios) if all(ratios) else 0.0


def summarize(table, subject):
    for group in dict.fromkeys(REGISTRY[name].group for name in table):
        rows = [results for name, results in table.items() if REGISTRY[name].group == group]
        paddle = [speedup(row, subject, "paddle") for row in rows]
        peers = [speedup(row, subject, PEERS) for row in rows]
        first = max(row[subject].get("first", math.inf) for row in rows)
        print(
            f"{group}: {subject} is {geomean(paddle):.2f}x the best Paddle mode, "
            f"{geomean(peers):.2f}x the best peer (worst {min(peers):.2f}x); "
            f"slowest first call {first:.1f} s"
        )


def compare_times(workloads, contenders, rounds):
    table = {}
    print_row("milliseconds", contenders)
    for name in workloads:
        row = table[name] = measure(name, contenders, rounds)
        print_row(
            name, ("-" if "error" in r else f"{r['seconds'] * 1e3:.3f}" for r in row.values())
        )
    return table


def compare_memory(workloads, contenders):
    """A figure is the peak of a new process: its imports, its compile and some steps."""
    table = {}
    print_row("peak resident MiB", contenders)
    for name in workloads:
        row = table[name] = {}
        for who, contender in contenders.items():
            prepared = contender.ask(f"prepare {name}")
            row[who] = prepared if "error" in prepared else contender.ask("memory")
            contender.close()
        print_row(name, ("-" if "error" in r else f"{r['mebibytes']:.0f}" for r in row.values()))
    return table


def print_row(title, cells):
    print(f"{title:30}", *(f"{cell:>13}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regex over workload and group names")
    parser.add_argument("--skip", default="^$", help="a regex over contender names")
    parser.add_argument("--subject", default="oarlock", choices=CONTENDERS)
    parser.add_argument("--workloads", default=WORKLOADS, nargs="+", type=Path)
    parser.add_argument("--rounds", default=3, type=int)
    parser.add_argument("--json", type=Path, help="write every figure here")
    parser.add_argument(
        "--memory", action="store_true", help="compare the peak memory of training with Paddle's"
    )
    args = parser.parse_args()

    for file in args.workloads:
        load(file)
    workloads = [n for n, work in REGISTRY.items() if re.search(args.only, f"{work.group} {n}")]
    names = [n for n in CONTENDERS if n in (REFERENCE, args.subject) or not re.search(args.skip, n)]
    if args.memory:
        workloads = [n for n in workloads if REGISTRY[n].mode == "train"]
        names = [n for n in names if n in (*PADDLE_PROGRAMS, args.subject)]
    if not workloads:
        parser.error(f"no workload to run matches {args.only!r}")

    scratch = tempfile.mkdtemp(prefix="bench-")
    contenders = {name: Contender(name, args.workloads, scratch) for name in names}
    try:
        if args.memory:
            table = compare_memory(workloads, contenders)
        else:
            table = compare_times(workloads, contenders, args.rounds)
    finally:
        for contender in contenders.values():
            contender.close()
    for name, row in table.items():
        for who, result in row.items():
            if "error" in result and "inference only" not in result["error"]:
                print(f"{name} on {who}: {result['error']!r}")
    if args.json:
        args.json.write_text(json.dumps(table, indent=1))
    if not args.memory:
        summarize(table, args.subject)
    return any("error" in row[args.subject] for row in table.values())


if __name__ == "__main__":
    sys.exit(main())
