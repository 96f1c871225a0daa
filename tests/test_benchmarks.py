"""What the benchmark's scripts make of their figures."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

CHART = Path(__file__).parent.parent / "benchmarks/chart.py"


def test_the_chart_shows_wins_losses_and_failures_against_the_best_peer(tmp_path):
    peers = {"paddle-eager": {"seconds": 9}, "jax": {"seconds": 4}, "torch-eager": {"error": "no"}}
    ours = {"matmul": {"seconds": 1}, "attention": {"seconds": 16}, "lstm": {"error": "wrong"}}
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    results.write_text(json.dumps({name: peers | {"oarlock": x} for name, x in ours.items()}))
    subprocess.run([sys.executable, "-B", CHART, results, "-o", chart], check=True)
    texts = {text.strip() for text in ElementTree.parse(chart).getroot().itertext()}
    assert {*ours, "4.00", "0.25", "failed", "dense: geometric mean 1.00"} <= texts
