"""Fuzzes one reader with atheris: every input has to load, or to be refused with a clear error.

Usage: python tests/fuzz_readers.py READER [FOLDER OF MORE SEEDS] [libFuzzer's options]
"""

import hashlib
import io
import json
import random
import resource
import struct
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["oarlock._formats", "oarlock.runtime.oar"]):
    import numpy as np
    from test_pdmodel import save_classifier

    import oarlock as paddle
    from oarlock._formats.files import params
    from oarlock._formats.reading import programs
    from oarlock._lazy import load_all
    from oarlock.runtime import loaders, oar

    load_all()

DATA = Path(__file__).parent / "data"
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
SECONDS, MEBIBYTES = 20, 2048  # for one input, and for the process
REFUSALS = (ValueError, NotImplementedError)
ODD = [None, True, -1, 0, 1, 2**31, 2**62, -(2**63), 10**30, 0.5, "", "x", [], {}, [[]], [1] * 99]
HEAD = struct.Struct("<8sQQQ")


def saved_models():
    nn, prefix = paddle.nn, FOLDER / "model"

    def looping(x):
        while x.sum() < 9:
            x = x * 2 if x.max() > 0 else paddle.concat([x[1:], x[:1]]).abs()
        return x.topk(1)

    images = nn.Sequential(nn.Conv2D(2, 2, 3), nn.BatchNorm2D(2), nn.Upsample([4, 4]), nn.Flatten())
    for model, shape in (
        (images, [-1, 2, -1, -1]),
        (nn.TransformerEncoderLayer(4, 2, 4), [-1, -1, 4]),
        (nn.GRU(2, 2), [-1, -1, 2]),
        (paddle.jit.to_static(looping), [3]),
    ):
        paddle.jit.save(model, str(prefix), [paddle.static.InputSpec(shape)])
        yield prefix.with_suffix(".json").read_bytes()


def classifier(suffix):
    save_classifier(FOLDER / "old", np.random.default_rng(0))
    return [(FOLDER / f"old{suffix}").read_bytes()]


def read_parameters():
    types = programs.read(*classifier(".pdmodel"), "").parameters
    return lambda data: params.read(io.BufferedReader(io.BytesIO(data)), types)


def parts(artifact):
    data = artifact.read_bytes()
    end = (start := HEAD.size + 32) + HEAD.unpack_from(data)[3]
    return data[start:end].rstrip(b"\0"), data[end:]


def read_manifest(manifest):
    """It gets a right checksum. The code is trusted as any program is, and so is not linked."""
    body = manifest + parts(DATA / "version1.oar")[1]
    head = HEAD.pack(oar.MAGIC, 1, HEAD.size + 32 + len(body), len(manifest))
    (path := FOLDER / "model.oar").write_bytes(head + hashlib.sha256(head + body).digest() + body)
    loaders.best(oar.read(path).builds)


# Each gives its seeds and the function under test.
READERS = {
    "json": lambda: (list(saved_models()), lambda data: programs.read(data, ".json")),
    "pdmodel": lambda: (classifier(".pdmodel"), lambda data: programs.read(data, ".pdmodel")),
    "pdiparams": lambda: (classifier(".pdiparams"), read_parameters()),
    "checkpoint": lambda: (
        [file.read_bytes() for file in DATA.glob("*.pd*")],
        lambda data: paddle.load(io.BytesIO(data)),
    ),
    "artifact": lambda: ([parts(DATA / "version1.oar")[0]], read_manifest),
}


def mutated(data, most, seed):
    """Random bytes seldom leave JSON valid, so most changes to that are made to its tree."""
    pick = random.Random(seed)
    with suppress(ValueError, RecursionError):
        places, waiting = [], [top := [json.loads(data)]]
        while waiting and seed % 8:
            node = waiting.pop()
            for key in node if isinstance(node, dict) else range(len(node)):
                places.append((node, key))
                waiting += [node[key]] if isinstance(node[key], dict | list) else []
        if places:
            node, key = pick.choice(places[1:] or places)
            alike = [x[k] for x, k in places if k == key]
            if len(places) > 1 and pick.random() < 0.1:
                del node[key]
            else:
                node[key] = json.loads(json.dumps(pick.choice(pick.choice([ODD, alike]))))
            return json.dumps(top[0]).encode()[:most]
    return atheris.Mutate(data, most)


def main():
    seeds, read = READERS[sys.argv[1]]()
    (corpus := FOLDER / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        read(seed)
        (corpus / str(number)).write_bytes(seed)

    def check(data):
        with suppress(*REFUSALS):
            read(data)

    # The second limit also catches memory that is reserved and never touched.
    resource.setrlimit(resource.RLIMIT_AS, (4 * MEBIBYTES << 20,) * 2)
    limits = [f"-timeout={SECONDS}", f"-rss_limit_mb={MEBIBYTES}"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *sys.argv[2:]], check, custom_mutator=mutated)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
