#!/usr/bin/env python3
"""Checks and times examples/semantic_search.py beside the same model on ONNX Runtime.

Both get the same tokens and the same number of threads. Only Oarlock's time includes the pooling.
The compiles that are counted are the model's, after the startup Program has loaded the weights.
It needs `pip install ".[benchmarks]"`.
"""

import argparse
import functools
import os
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
from worker import median_seconds

import oarlock
from oarlock.compiler import cache

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/semantic_search.py"
SIZES = ["1x5", "1x12", "1x19", "1x128", "1x512", "8x8", "7x45", "32x24", "32x128", "4x384"]
TOLERANCE = 1e-4


def onnx_session(threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    file = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def batch_of(embedder, sentences, count, length):
    """The first text has `length` tokens, and the others from half as many up."""
    rng, tokenizer = np.random.default_rng(0), embedder.tokenizer
    lengths = [length, *rng.integers(length // 2, length + 1, count - 1)]
    tokens, mask = np.zeros((count, length), "int64"), np.zeros((count, length), "float32")
    for row, size in enumerate(lengths):
        ids = tokenizer.encode(" ".join(rng.choice(sentences, length))).ids
        tokens[row, :size], mask[row, :size] = ids[: size - 1] + ids[-1:], 1
    return tokens, mask


def pooled(states, mask):
    total = (states * mask[..., None]).sum(1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def seconds(step):
    time.sleep(0.2)  # Lets the other's threads stop spinning.
    return median_seconds(step)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, help="each is SENTENCESxTOKENS")
    parser.add_argument("--threads", default=len(os.sched_getaffinity(0)), type=int)
    parser.add_argument("--rounds", default=5, type=int)
    args = parser.parse_args()

    os.environ["OARLOCK_NUM_THREADS"] = str(args.threads)
    oarlock.install()
    example = runpy.run_path(str(EXAMPLE))
    embedder, session = example["Embedder"](), onnx_session(args.threads)
    columns = ("onnxruntime", "oarlock", "ratio", "difference", "first call")
    print(f"{'milliseconds':12}", *(f"{column:>12}" for column in columns))
    ratios, differences, before = [], [], cache.statistics["compiled"]
    for size in args.sizes:
        tokens, mask = batch_of(embedder, example["SENTENCES"], *map(int, size.split("x")))
        feed = {
            "input_ids": tokens,
            "attention_mask": mask.astype("int64"),
            "token_type_ids": np.zeros_like(tokens),
        }
        theirs = functools.partial(session.run, None, feed)
        ours = functools.partial(embedder.embed, tokens, mask)
        start = time.perf_counter()
        embeddings = ours()
        first = time.perf_counter() - start
        differences.append(np.abs(embeddings - pooled(theirs()[0], mask)).max())
        peer, own = np.min([(seconds(theirs), seconds(ours)) for _ in range(args.rounds)], axis=0)
        ratios.append(peer / own)
        cells = f"{peer * 1e3:12.2f} {own * 1e3:12.2f} {ratios[-1]:12.2f} {differences[-1]:12.1e}"
        print(f"{size:12} {cells} {first * 1e3:12.0f}", flush=True)

    compiles = cache.statistics["compiled"] - before
    print(
        f"oarlock is {statistics.geometric_mean(ratios):.2f}x ONNX Runtime "
        f"(worst {min(ratios):.2f}x); threads: {args.threads}; compiles: {compiles}"
    )
    if not np.max(differences) <= TOLERANCE:
        return f"the embeddings differ by more than {TOLERANCE}"
    return "the sizes did not share one compile" if compiles > 1 else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["OARLOCK_CACHE_DIR"] = empty  # so that every compile is counted
        sys.exit(main())
