#!/usr/bin/env python3
"""Draws Oarlock's speed against the best peer's, from the figures of `run.py --json`."""

import argparse
import json
from pathlib import Path

import matplotlib
import run
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from workload import REGISTRY, load

FASTER, SLOWER = "#2a6fb0", "#d9722b"
# Text stays text, and the same figures give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "font.family": "sans-serif"}


def draw_group(axes, group, ratios):
    """A bar leads from 1 to the ratio, so that twice and half as fast are equally long."""
    for row, ratio in enumerate(ratios.values()):
        if ratio:
            bar = axes.barh(row, ratio - 1, left=1, color=FASTER if ratio >= 1 else SLOWER)
            axes.bar_label(bar, [f"{ratio:.2f}"], padding=3)
        else:
            axes.text(1, row, " failed", color=SLOWER, va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(ratios)), ratios)
    axes.set_ylim(len(ratios) - 0.5, -0.5)
    axes.tick_params(left=False, labelbottom=True)
    axes.spines[["left", "top", "right"]].set_visible(False)
    mean = run.geomean(list(ratios.values()))
    axes.set_title(f"{group}: geometric mean {mean:.2f}", loc="left", fontweight="bold")


def draw(groups):
    heights = [len(ratios) for ratios in groups.values()]
    figure = Figure((7, 0.18 * sum(heights) + 0.55 * len(heights) + 0.3), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (group, ratios) in zip(panels, groups.items(), strict=True):
        draw_group(axes, group, ratios)
    ends = [1, *(ratio for ratios in groups.values() for ratio in ratios.values() if ratio)]
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(ends) / 1.4, max(ends) * 1.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("The best peer's time over Oarlock's. Above 1, Oarlock is faster.")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="a later file's rows prevail")
    parser.add_argument("-o", "--output", required=True, type=Path, help="such as chart.svg")
    args = parser.parse_args()

    table, groups = {}, {}
    for file in args.results:
        table |= json.loads(file.read_bytes())
    for file in run.WORKLOADS:
        load(file)
    for name, row in table.items():
        group = REGISTRY[name].group if name in REGISTRY else "other"
        groups.setdefault(group, {})[name] = run.speedup(row, "oarlock", run.PEERS)
    with matplotlib.rc_context(STYLE):
        draw(groups).savefig(args.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
