"""A quick share of what `fuzz_readers.py` does: a damaged file loads, or is refused by name."""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from test_pdmodel import save_classifier

import oarlock as paddle
from oarlock.runtime import load, oar


@pytest.fixture
def folder(tmp_path, rng):
    save_classifier(tmp_path / "old", rng)
    paddle.jit.save(paddle.nn.Linear(2, 2), tmp_path / "new", [paddle.static.InputSpec([-1, 2])])
    shutil.copy(Path(__file__).parent / "data/version1.pdparams", tmp_path / "state.pdparams")
    return tmp_path


@pytest.mark.parametrize("name", ["old.pdmodel", "old.pdiparams", "new.json", "state.pdparams"])
def test_changed_bytes(folder, name):
    file, pick, refusals = folder / name, random.Random(0), []
    whole = file.read_bytes()
    for _ in range(20):
        start = pick.randrange(len(whole))
        rest = pick.choice([b"", whole[start + 1 :], whole[start + 1 :], whole[start + 9 :]])
        file.write_bytes(whole[:start] + pick.randbytes(1) + rest)
        try:
            paddle.load(file) if file.stem == "state" else paddle.jit.load(file.with_suffix(""))
        except (ValueError, NotImplementedError) as refusal:
            refusals.append(str(refusal))
    assert refusals and all(f"{file.stem}." in text for text in refusals)


def test_a_model_that_is_nested_too_deeply(folder):
    (folder / "new.json").write_text('{"program":' + "[" * 100_000)
    with pytest.raises(ValueError, match=r"new\.json"):
        paddle.jit.load(folder / "new")


@pytest.mark.parametrize("needs", [{}, None, {"triple": 5}])
def test_a_manifest_with_a_right_checksum_and_wrong_entries(tmp_path, needs):
    contents = oar.read(Path(__file__).parent / "data/version1.oar")
    builds = [replace(build, needs=needs) for build in contents.builds]
    oar.write(tmp_path / "net.oar", replace(contents, builds=builds))
    with pytest.raises(ValueError, match=r"net\.oar: its manifest is not valid"):
        load(tmp_path / "net.oar")
