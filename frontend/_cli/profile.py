"""Prints a profile, and writes it as a Chrome trace."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from oarlock.compiler.profiling import MOST_SPANS, Profile, Site
from oarlock.runtime.files import write_atomically


def _table(rows: Sequence[Sequence[str]], numbers: int) -> str:
    """The first `numbers` columns are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if k < numbers else cell.ljust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def _name(profile: Profile, site: Site) -> str:
    return f"{site.program:03}-{profile.programs[site.program]}/{site.kernel}"


def report(profile: Profile) -> str:
    """The kernels, slowest first, and then the passes."""
    whole = sum(total.nanoseconds for total in profile.totals.values())
    kernels = [("ms", "share", "runs", "us/run", "GFLOP/s", "GB/s", "line", "kernel", "calls")]
    for site, total in sorted(profile.totals.items(), key=lambda pair: -pair[1].nanoseconds):
        time = max(total.nanoseconds, 1)
        kernels.append(
            (
                f"{time / 1e6:.3f}",
                f"{time / max(whole, 1):.1%}",
                str(total.runs),
                f"{time / total.runs / 1e3:.1f}",
                f"{total.operations / time:.1f}",
                f"{total.bytes / time:.1f}",
                site.line.removeprefix(os.getcwd() + os.sep),
                _name(profile, site),
                ", ".join(site.calls),
            )
        )
    compiling = profile.passes.total()
    passes = [("ms", "share", "pass")] + [
        (f"{time / 1e6:.1f}", f"{time / compiling:.1%}", name)
        for name, time in profile.passes.most_common()
    ]
    missed = f", and {profile.missed} launches were not timed" if profile.missed else ""
    return (
        f"Kernels ran for {whole / 1e6:.3f} ms{missed}.\n{_table(kernels, 6)}\n\n"
        f"Compiling took {compiling / 1e6:.0f} ms; programs: {len(profile.programs)}.\n"
        f"{_table(passes, 2)}"
    )


def write_trace(profile: Profile, path: Path) -> None:
    """In the Trace Event Format, which Perfetto and chrome://tracing open."""
    first = profile.spans[0].start if profile.spans else 0
    events = [
        {
            "name": ", ".join(span.site.calls) or span.site.kernel,
            "ph": "X",
            "ts": (span.start - first) / 1e3,
            "dur": span.nanoseconds / 1e3,
            "pid": 0,
            "tid": 0,
            "args": {"kernel": _name(profile, span.site), "line": span.site.line},
        }
        for span in profile.spans
    ]
    write_atomically(path, [json.dumps({"traceEvents": events}).encode()])
    if len(events) == MOST_SPANS:
        print(f"The trace holds only the first {MOST_SPANS} launches.", file=sys.stderr)
