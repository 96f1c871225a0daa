"""Finds the sentences that mean most nearly what a question asks, with all-MiniLM-L6-v2.

    pip install ".[examples]"
    oarlock run examples/semantic_search.py "Who is cooking?" [--corpus FILE] [--model FOLDER]

The model is a small BERT, by Sentence Transformers (Apache 2.0). Its Program leaves the batch size
and the length open, so it compiles once for all sentences. A folder for `--model` holds the three
FILES below.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
import numpy as np
import paddle
import paddle.nn.functional as F
import safetensors.numpy
from paddle import Tensor, nn
from paddle.nn.initializer import Assign
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
SENTENCES = [
    "A chef is stirring a pot of soup.",
    "The ferry leaves the harbour at dawn.",
    "Two rowers pull their boat against the current.",
    "Interest rates rose for the third month in a row.",
    "She baked bread while the children slept.",
    "The compiler fuses several loops into one.",
    "A storm knocked down trees across the valley.",
    "The goalkeeper saved a penalty in the last minute.",
]


class Bert:
    """Each method adds layers to the Program, with the checkpoint's weights of that name."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights = safetensors.numpy.load_file(folder / "model.safetensors")
        kind = self.config["model_type"], self.config["hidden_act"]
        if kind != ("bert", "gelu"):
            raise ValueError(f"expected a bert with gelu, but found a {kind[0]} with {kind[1]}")

    def __call__(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """A vector for each token. The mask is 1 for a sentence's tokens and 0 for padding."""
        positions = paddle.arange(paddle.shape(tokens)[1])
        x = self.lookup("embeddings.word_embeddings", tokens)
        x += self.lookup("embeddings.token_type_embeddings", paddle.zeros_like(positions))
        x += self.lookup("embeddings.position_embeddings", positions)
        x = self.norm("embeddings.LayerNorm", x)
        for number in range(self.config["num_hidden_layers"]):
            x = self.block(f"encoder.layer.{number}", x, mask)
        return x

    def block(self, name: str, x: Tensor, mask: Tensor) -> Tensor:
        mixed = self.attention(f"{name}.attention.self", x, mask)
        x += self.linear(f"{name}.attention.output.dense", mixed)
        x = self.norm(f"{name}.attention.output.LayerNorm", x)
        wide = F.gelu(self.linear(f"{name}.intermediate.dense", x))
        x += self.linear(f"{name}.output.dense", wide)
        return self.norm(f"{name}.output.LayerNorm", x)

    def attention(self, name: str, x: Tensor, mask: Tensor) -> Tensor:
        heads = self.config["num_attention_heads"]
        query, key, value = (
            self.linear(f"{name}.{part}", x).reshape([0, 0, heads, x.shape[-1] // heads])
            for part in ("query", "key", "value")
        )
        visible = mask.unsqueeze([1, 2]) > 0
        return F.scaled_dot_product_attention(query, key, value, visible).flatten(2)

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        return nn.Linear(*weight.shape, Assign(weight), Assign(bias))(x)

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        epsilon = self.config["layer_norm_eps"]
        layer = nn.LayerNorm(len(gain), epsilon, weight_attr=Assign(gain), bias_attr=Assign(shift))
        return layer(x)

    def lookup(self, name: str, ids: Tensor) -> Tensor:
        table = self.weights[f"{name}.weight"]
        return nn.Embedding(*table.shape, weight_attr=Assign(table))(ids)


class Embedder:
    """Turns sentences into unit vectors, which lie close together where the meanings do."""

    def __init__(self, model: str = MODEL) -> None:
        folder = Path(model)
        if not folder.is_dir():
            folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=FILES))
        bert = Bert(folder)

        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation = Truncation(bert.config["max_position_embeddings"])
        tokenizer.padding = Padding()
        self.tokenizer = tokenizer.compile()

        paddle.enable_static()
        self.program, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(self.program, startup):
            tokens = paddle.static.data("tokens", [-1, -1], "int64")
            mask = paddle.static.data("mask", [-1, -1], "float32")
            total = paddle.sum(bert(tokens, mask) * mask.unsqueeze(2), axis=1)
            self.embeddings = F.normalize(total)
        self.executor = paddle.static.Executor(paddle.CPUPlace())
        self.executor.run(startup)

    def __call__(self, sentences: Sequence[str], batch_size: int = 32) -> np.ndarray:
        starts = range(0, len(sentences), batch_size)
        batches = (self.tokenize(sentences[start : start + batch_size]) for start in starts)
        return np.concatenate([self.embed(*batch) for batch in batches])

    def tokenize(self, sentences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens, padded to the longest sentence, and their mask."""
        encodings = self.tokenizer.encode_batch(sentences)
        tokens = np.array([encoding.ids for encoding in encodings], "int64")
        return tokens, np.array([encoding.attention_mask for encoding in encodings], "float32")

    def embed(self, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
        feed = {"tokens": tokens, "mask": mask}
        return self.executor.run(self.program, feed, [self.embeddings])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", nargs="?", default="Who is cooking?")
    parser.add_argument("--corpus", type=Path, help="a UTF-8 file with a sentence on each line")
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    args = parser.parse_args()

    lines = args.corpus.read_text("utf-8-sig").splitlines() if args.corpus else SENTENCES
    # Sentences of like length share a batch, so that little work goes into padding.
    sentences = sorted(filter(str.strip, lines), key=len)
    if not sentences:
        parser.error(f"{args.corpus} has no sentences")

    embedder = Embedder(args.model)
    similarity = embedder(sentences) @ embedder([args.question])[0]
    for best in np.argsort(-similarity)[:3]:
        print(f"{similarity[best]:5.2f}  {sentences[best]}")


if __name__ == "__main__":
    main()
