"""The semantic search example, on a tiny random checkpoint."""

import importlib
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import scipy.special
import tokenizers
from helpers import assert_close, compiles

import oarlock

EXAMPLE = Path(__file__).parent.parent / "examples/semantic_search.py"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "row", "the", "boat", "café", "ashore"]
WIDTH, HEADS, LAYERS, POSITIONS = 24, 3, 2, 20
LINEAR = {f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")} | {
    "attention.output.dense": (WIDTH, WIDTH),
    "intermediate.dense": (40, WIDTH),
    "output.dense": (WIDTH, 40),
}


@pytest.fixture
def weights(rng):
    rows = {"word": len(WORDS), "position": POSITIONS, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings": (count, WIDTH) for name, count in rows.items()}
    shapes["embeddings.LayerNorm"] = (WIDTH,)
    block = LINEAR | {"attention.output.LayerNorm": (WIDTH,), "output.LayerNorm": (WIDTH,)}
    shapes |= {f"encoder.layer.{k}.{name}": s for k in range(LAYERS) for name, s in block.items()}
    return {
        f"{name}.{part}": rng.normal(len(shape) == 1 and part == "weight", 0.3, size).astype("f4")
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[0]))
    }


@pytest.fixture
def folder(weights, tmp_path):
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "max_position_embeddings": POSITIONS,
        "layer_norm_eps": 1e-12,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    template = [{"ids": [2]}, {"seq": "A"}, {"ids": [3]}]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(template)
    tokenizer.save(tmp_path / "tokenizer.json")
    return tmp_path


@pytest.fixture
def example(monkeypatch):
    for name in ("", ".nn", ".nn.functional", ".nn.initializer"):
        monkeypatch.setitem(sys.modules, f"paddle{name}", importlib.import_module(f"oarlock{name}"))
    with oarlock.static.scope_guard(oarlock.static.Scope()):
        yield runpy.run_path(str(EXAMPLE))


def reference(weights, sentence):
    """One sentence alone, without padding, in float64."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        normal = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return normal * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = [2, *map(WORDS.index, sentence.split()[: POSITIONS - 2]), 3]
    x = weights["embeddings.word_embeddings.weight"][ids].astype("float64")
    x += weights["embeddings.position_embeddings.weight"][: len(ids)]
    x = norm("embeddings", x + weights["embeddings.token_type_embeddings.weight"][0])
    for layer in (f"encoder.layer.{k}" for k in range(LAYERS)):
        q, k, v = (
            linear(f"{layer}.attention.self.{part}", x).reshape(len(x), HEADS, -1)
            for part in ("query", "key", "value")
        )
        shares = scipy.special.softmax(np.einsum("ihd,jhd->hij", q, k) / q.shape[2] ** 0.5, 2)
        mixed = np.einsum("hij,jhd->ihd", shares, v).reshape(x.shape)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", mixed))
        wide = linear(f"{layer}.intermediate.dense", x)
        wide *= scipy.special.ndtr(wide)
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", wide))
    return x.mean(0) / np.linalg.norm(x.mean(0))


def test_sentences_of_any_length_and_number_share_one_compile(example, folder, weights):
    embedder = example["Embedder"](str(folder))
    many = ["row the boat ashore " * count + "café" for count in range(7)]
    with compiles() as count:
        for sentences in (["boat"], ["", ""], ["row", "the", "boat"], many):
            expected = np.float32([reference(weights, sentence) for sentence in sentences])
            assert_close(embedder(sentences, batch_size=4), expected)
        assert count() == 1


def test_the_command_finds_the_question_itself_in_a_file(example, folder, monkeypatch, capsys):
    corpus = folder / "corpus.txt"
    corpus.write_bytes("the café\r\n\r\nrow the boat\r\n".encode("utf-8-sig"))
    options = ["--corpus", str(corpus), "--model", str(folder)]
    monkeypatch.setattr(sys, "argv", ["search", "the café", *options])
    example["main"]()
    first, second = capsys.readouterr().out.splitlines()
    assert first == " 1.00  the café"
    assert second.endswith("  row the boat")
