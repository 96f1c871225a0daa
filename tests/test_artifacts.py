"""Compiling ahead, the `.oar` file, and loading it."""

import dataclasses
import itertools
import json
import mmap
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._cli.main import main
from oarlock.compiler.cpu import target
from oarlock.compiler.targets import TARGETS
from oarlock.runtime import load, loaders, oar

ROOT = Path(__file__).parent.parent
KEPT = ROOT / "tests/data/version1.oar"  # never to be made again: it stands for users' files
NATIVE, FOREIGN = ("x86-64", "aarch64") if target.host().is_x86 else ("aarch64", "x86-64")
on_x86 = pytest.mark.skipif(NATIVE != "x86-64", reason="it chooses among x86's levels")
data = paddle.static.data


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "net.oar"


def compile_built(file, built, **options):
    feeds = list(map(built.program.var, built.feed))
    paddle.compile_artifact(file, feeds, built.fetches, program=built.program, **options)


def variants(file):
    return oar.read(file).builds[0].variants


def start():
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    return executor


@pytest.fixture
def saved(program, tmp_path, monkeypatch):
    """Saves `export/net.v1` in the current folder. Gives a feed and its result."""
    monkeypatch.chdir(tmp_path)
    x = data("x", [-1, 4], "float32")
    y, executor = F.softmax(paddle.nn.Linear(4, 3)(x)), start()
    paddle.static.save_inference_model("export/net.v1", [x], [y], executor)
    return floats(5, 4), executor.run(feed={"x": floats(5, 4)}, fetch_list=[y])[0]


def kept_feed(rows=2, **changes):
    shift = floats(rows, 3).astype(np.float16)
    return {"x": floats(rows, 4), "shift.0": shift, "rows": np.array([1, -2, 1])} | changes


def check_kept(model, feed):
    weight = np.arange(12).reshape(4, 3) / 8 - 0.5
    expected = (np.tanh(feed["x"] @ weight) + feed["shift.0"]).astype(np.float32)
    y, picked, noise = model(feed)
    assert_close(y, expected)
    assert_close(picked, expected[feed["rows"]])
    assert noise.shape == (4,) and ((noise >= 0) & (noise < 1)).all()


# Sizes


def sliced_by_size(x, y):
    return x[paddle.shape(y)[0] - 2 :]


@pytest.mark.parametrize(
    ("function", "ranks", "count"),
    [
        (lambda x: F.softmax(x * 2).sum(0), [2], 1),
        (lambda x: x.max(1), [2], 1),
        (lambda x, y: x @ y, [2, 2], 1),
        (lambda x, y: paddle.concat([x, y]), [2, 2], 1),
        (lambda x: paddle.split(x, 2), [1], 1),
        (lambda x, y: x + y, [2, 2], 2),
        (lambda x, y: paddle.static.gradients([x * y], [x, y]), [1, 1], 2),
        (lambda x, y: paddle.expand_as(x, y), [1, 1], 2),
        (lambda x: x[1:] - x[:-1], [1], 2),
        (lambda x: paddle.squeeze(x), [2], 4),
        (lambda x: paddle.roll(x, 1), [1], 2),
        (lambda x, y: paddle.equal_all(x, y), [1, 1], 2),
        (lambda x: paddle.tile(x.reshape([0, 0, 1]), [3]).reshape([0, 0, 3, 1]), [2], 2),
        (sliced_by_size, [1, 1], 3),
    ],
)
def test_an_artifact_takes_the_sizes_that_the_executor_takes(file, function, ranks, count):
    built = Built(function, [floats(*[4] * rank) for rank in ranks], symbolic=True)
    compile_built(file, built)
    assert len(variants(file)) == count
    model = load(file)
    for sizes in itertools.product(
        [0, 1, 4] if sum(ranks) > 2 else [0, 1, 2, 19], repeat=sum(ranks)
    ):
        supply = iter(sizes)
        arrays = [floats(*itertools.islice(supply, rank)) for rank in ranks]
        feed = dict(zip(built.feed, arrays, strict=True))
        try:
            expected = built.run(*arrays)
        except ValueError:
            with pytest.raises(ValueError, match="sizes do not fit the model: expected 'x0'"):
                model(feed)
        else:
            for got, wanted in zip(model(feed), expected, strict=True):
                assert_close(got, wanted)


def test_equal_sizes_take_a_shortcut_with_fewer_kernels(file):
    compile_built(file, Built(lambda x, y: F.softmax(x) + y, [floats(2, 3)] * 2, symbolic=True))
    shortcut, general = variants(file)
    assert shortcut.shortcut and shortcut.signature.launches == 1 < general.signature.launches


def test_too_many_cases_are_refused(file):
    built = Built(paddle.squeeze, [floats(*[2] * 7)], symbolic=True)
    with pytest.raises(NotImplementedError, match="more than 64 variants.*n0 != 1"):
        compile_built(file, built)


def test_a_size_that_doubles_its_formula_still_has_its_cases_until_it_is_refused(file):
    def interleaved(x, times):
        for _ in range(times):
            x = paddle.concat([x[::2], x[1::2]])
        return x.squeeze(0)

    compile_built(file, Built(lambda x: interleaved(x, 7), [floats(5)], symbolic=True))
    assert [load(file)(x0=floats(n))[0].shape for n in (1, 5)] == [(), (5,)]
    with pytest.raises(NotImplementedError, match=r"test_artifacts.py:\d+: getitem: too many"):
        compile_built(file, Built(lambda x: interleaved(x, 30), [floats(5)], symbolic=True))


def test_a_fed_axis_is_refused_and_a_stored_one_is_not(program, file):
    x, axis = data("x", [-1, 3], "float32"), data("the axis", [1], "int64")
    with pytest.raises(NotImplementedError, match=r"test_artifacts.py:\d+: sum: .*'the axis'"):
        paddle.compile_artifact(file, [x, axis], x.sum(axis))
    assert not file.exists()
    paddle.compile_artifact(file, x, x.sum(paddle.to_tensor([1])))
    assert_close(load(file)(x=floats(2, 3))[0], floats(2, 3).sum(1))


# Programs


def test_training_is_left_out_and_the_weights_are_those_of_now(program, file):
    x, layer = data("x", [-1, 4], "float32"), paddle.nn.Linear(4, 3)
    before = layer(x)
    paddle.optimizer.SGD(0.5).minimize(before.mean())
    after, executor = layer(x), start()
    executor.run(feed={"x": floats(2, 4)})
    paddle.compile_artifact(file, x, [before, after])
    (expected,) = executor.run(feed={"x": floats(5, 4)}, fetch_list=[before])
    model = load(file)
    for result in model(x=floats(5, 4)) + model(x=floats(5, 4)):
        assert_close(result, expected)


def test_other_writes_to_state_are_refused_by_name(program, file):
    counter = paddle.create_parameter([1], "float32", name="counter")
    seen = counter * 2
    paddle.assign(counter + 1, counter)
    start()
    with pytest.raises(NotImplementedError, match="each run writes to 'counter'"):
        paddle.compile_artifact(file, [], seen)


def test_any_variable_can_be_the_feed(program, file):
    middle = paddle.exp(data("x", [-1], "float32"))
    paddle.compile_artifact(file, [middle, data("idle", [1], "int32")], middle + 1)
    model = load(file)
    assert model.feed_names == [middle.name, "idle"]
    assert model({middle.name: [1, 2]}, idle=[0])[0].tolist() == [2, 3]


def test_each_call_draws_new_numbers(program, file):
    paddle.compile_artifact(file, [], [paddle.rand([8]), paddle.rand([8])])
    model = load(file)
    assert len({draw.tobytes() for draw in model() + model()}) == 4


def test_results_belong_to_the_caller(program, file):
    x, weight = data("x", [-1], "float32"), paddle.create_parameter([20000], "float32")
    start()
    paddle.compile_artifact(file, x, [x, x, weight])
    model, fed = load(file), floats(20000)
    first = model(x=fed)
    originals = [result.copy() for result in first]
    for k, result in enumerate(first):
        result[:] = k
    np.testing.assert_array_equal(model(x=fed), originals)
    assert [set(result.tolist()) for result in first] == [{0}, {1}, {2}]


def test_bad_arguments_are_refused(program, file):
    x = data("x", [-1, 4], "float32")
    y = paddle.nn.Linear(4, 3)(x)
    for kind, complaint, arguments, options in [
        (RuntimeError, "run the startup program", (file, x, y), {}),
        (ValueError, r"need \['x'\]", (file, [], y), {}),
        (ValueError, "more than once", (file, [x, x], y), {}),
        (ValueError, "fetch_vars is empty", (file, x, []), {}),
        (TypeError, "expected a Variable", (file, "x", y), {}),
        (ValueError, "it is a folder", (file.parent, x, y), {}),
        (ValueError, "no target 'z80'.*host", (file, x, y), {"targets": ["host", "z80"]}),
        (ValueError, "no target is given", (file, x, y), {"targets": []}),
        (TypeError, "must be names", (file, x, y), {"targets": None}),
        (TypeError, "expected a Scope", (file, x, y), {"scope": {}}),
    ]:
        with pytest.raises(kind, match=rf"test_artifacts.py:\d+: compile_artifact: .*{complaint}"):
            paddle.compile_artifact(*arguments, **options)
    assert not list(file.parent.iterdir())


# Calls


def test_the_version_1_artifact_still_runs():
    model = load(KEPT)
    assert (model.target, model.feed_names) == (NATIVE, ["x", "shift.0", "rows"])
    check_kept(model, kept_feed())
    check_kept(model, kept_feed(50000))
    check_kept(model, kept_feed(7, x=floats(1, 4)))
    with pytest.raises(IndexError, match="gather: index 2 is out of range for an axis of size 2"):
        model(kept_feed(rows=2) | {"rows": [2]})


@pytest.mark.parametrize("target", [NATIVE, "sm_80"])
def test_the_version_4_artifact_still_runs(target):
    """It has all that versions 2 to 4 have added: a loop, late sizes, a prologue, a host call."""
    x = floats(5, 32)
    y, positive, inverse = load(KEPT.with_name("version4.oar"), target)(x=x, turns=3)
    assert_close(y, x[:, ::-1] * 2 + 3)
    assert_close(positive, x[x > 0])
    assert_close(inverse, np.linalg.inv(x[:2, :2]))


def test_a_server_needs_no_compiler_and_its_pool_serves_later_code():
    script = f"""if True:
        import sys, numpy as np, oarlock.runtime
        feed = {{"x": np.ones((50000, 4), "f4"), "shift.0": np.ones((1, 3), "f2"), "rows": [0]}}
        oarlock.runtime.load({str(KEPT)!r})(**feed)
        print(*sys.modules)
        assert oarlock.ones([1000, 1000]).sum().item() == 1e6
    """
    variables = os.environ | {"OARLOCK_NUM_THREADS": "3"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert "oarlock.runtime.model" in done.stdout
    assert not re.findall(r"xdsl|scipy|oarlock\.(?!runtime|_lazy|_paths)\w+", done.stdout)


def test_many_threads_call_one_model():
    model = load(KEPT)
    with ThreadPoolExecutor(8) as pool:
        sizes = [*range(2, 300), *[30000] * 16]
        assert len(list(pool.map(lambda n: check_kept(model, kept_feed(n)), sizes))) == 314


def test_arrays_may_have_any_layout():
    model, x = load(KEPT), floats(2, 4)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(2, 4)
    assert not unaligned.flags.aligned and not unaligned.flags.writeable
    for array in (
        unaligned,
        x.astype(">f4"),
        x[::-1],
        floats(4, 2).T,
        np.broadcast_to(x[0], (2, 4)),
    ):
        check_kept(model, kept_feed(x=array))


@pytest.mark.parametrize(
    ("feed", "complaint"),
    [
        ({"x": floats(2, 4)}, r"'shift.0' is missing: expected float16\[-1, 3\].*only \['x'\]"),
        (kept_feed(y=1), r"no feed 'y'; the feeds are \['x', "),
        (kept_feed(x=np.ones((2, 4))), r"'x' must be float32\[-1, 4\], but is float64\[2, 4\]"),
        (kept_feed(x=floats(4)), r"'x' must be float32\[-1, 4\], but is float32\[4\]"),
        (kept_feed(x=floats(2, 5)), r"'x' must be float32\[-1, 4\], but is float32\[2, 5\]"),
        (kept_feed(x=None), "'x' must be .*, but is NoneType"),
        (kept_feed(x=[[1], [1, 2]]), "'x' must be .*, but is no array"),
        (kept_feed() | {"rows": [0.5]}, r"'rows' must be int64\[-1\], but is float64"),
        (kept_feed(x=floats(3, 4)), r"equal or one is 1, but got 'x' \[3, 4\], 'shift.0' \[2, 3\]"),
    ],
)
def test_bad_feeds_are_named(feed, complaint):
    with pytest.raises(ValueError, match=complaint):
        load(KEPT)(**feed)


def test_feeds_come_by_name_and_once():
    with pytest.raises(TypeError, match="by name"):
        load(KEPT)(floats(2, 4))
    with pytest.raises(ValueError, match="'x' is given twice"):
        load(KEPT)(kept_feed(), x=floats(2, 4))


# The file


@pytest.fixture
def no_linking(monkeypatch):
    monkeypatch.setattr(loaders.Cpu, "executables", lambda *_: pytest.fail("code was linked"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: b"", "empty"),
        (lambda whole: whole[:5], "truncated"),
        (lambda whole: whole[:-1], r"truncated: it has \d+ of its \d+ bytes"),
        (lambda whole: whole + b"\n", "damaged.*should end"),
        (lambda whole: whole[:-1] + b"\xff", "checksum"),
        (lambda whole: whole.replace(b"\r\n", b"\n"), "copied as text"),
        (lambda whole: whole[:8] + b"\x09" + whole[9:], "version 9.*newer release"),
        (lambda whole: b'{"base_code": {}}', "not an Oarlock artifact"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(file, no_linking, spoil, cause):
    file.write_bytes(spoil(KEPT.read_bytes()))
    with pytest.raises(ValueError, match=f"cannot load .*net.oar: it .*{cause}"):
        load(file)


def test_a_pipe_is_not_taken_for_a_truncated_file():
    with (
        subprocess.Popen(["head", KEPT], stdout=subprocess.PIPE) as sender,
        pytest.raises(ValueError, match="it is a pipe"),
    ):
        load(f"/dev/fd/{sender.stdout.fileno()}")


def test_no_flipped_bit_goes_unnoticed(file, no_linking):
    whole = KEPT.read_bytes()
    for position in [*range(64), *range(64, len(whole), 499)]:
        file.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(ValueError, match="cannot load"):
            load(file)


def test_what_this_release_cannot_call_is_refused(file, no_linking):
    contents = oar.read(KEPT)
    build = loaders.best(contents.builds)
    for change in ({"device": "abacus"}, {"needs": build.needs | {"frame": {}}}):
        builds = [dataclasses.replace(build, **change)]
        oar.write(file, dataclasses.replace(contents, builds=builds))
        with pytest.raises(ValueError, match="needs a newer release"):
            load(file)


def test_another_architecture_is_refused(no_linking):
    with pytest.raises(ValueError, match=f"cannot run it: {FOREIGN} needs .* linux, but this is"):
        load(KEPT, FOREIGN)
    with pytest.raises(ValueError, match="no target 'host', only x86-64, aarch64"):
        load(KEPT, target="host")


@on_x86
def test_the_best_target_that_the_cpu_has_is_chosen(file, monkeypatch):
    built = Built(paddle.exp, [floats(37)], symbolic=True)
    compile_built(file, built, targets=["x86-64-v3,x86-64", "aarch64", "x86-64-v4", "host"])
    builds = {build.name: build for build in oar.read(file).builds}
    for name, build in builds.items():
        if loaders.obstacle(build) is None:
            assert_close(load(file, name)(built.feed)[0], np.exp(floats(37)))
    for level in ("x86-64-v4", "x86-64-v3", "x86-64"):
        features = dict.fromkeys(builds[level].needs["features"], True)
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda features=features: features)
        assert loaders.best([x for x in builds.values() if x.name != "host"]).name == level
    for name, lacking in (("x86-64-v3", "avx2"), ("host", "sse3")):
        with pytest.raises(ValueError, match=f"{name} needs .*{lacking}.*which this CPU lacks"):
            load(file, name)


def test_weights_are_stored_once_aligned_and_mapped(program, file):
    x = data("x", [-1, 501], "float32")
    y = paddle.nn.Linear(501, 499)(x)
    start()
    paddle.compile_artifact(file, x, y, targets=[NATIVE, FOREIGN])
    weights = [x for x in load(file)._session._arguments if x is not None]
    assert 1 < file.stat().st_size / sum(weight.nbytes for weight in weights) < 1.2
    for weight in weights:
        assert weight.ctypes.data % 64 == 0 and isinstance(weight.base.base.obj, mmap.mmap)


def test_code_links_among_huge_mappings():
    """They leave small gaps that lie further apart than an x86 instruction can reach."""
    kept, unused = [], {"flags": mmap.MAP_PRIVATE, "prot": 0}
    for gaps in [0, 1, 2] * 8:
        kept += [mmap.mmap(-1, size, **unused) for size in [3 << 30, *[4096] * gaps]]
        kept += [load(KEPT) for _ in range(10)]
    check_kept(kept[-1], kept_feed())


def test_a_file_is_replaced_whole_or_not_at_all(program, file, monkeypatch):
    file.write_bytes(KEPT.read_bytes())
    old, x = load(file), data("x", [2], "float32")

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="cannot write.*No space"):
        patch.setattr(os, "replace", full)
        paddle.compile_artifact(file, x, -x)
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == KEPT.read_bytes()
    paddle.compile_artifact(file, x, -x)
    assert load(file).feed_names == ["x"]
    check_kept(old, kept_feed())


def test_a_replaced_file_keeps_its_permissions_and_links(file):
    file.touch(0o600)
    (link := file.with_name("latest.oar")).symlink_to(file.name)
    oar.write(link, oar.read(KEPT))
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o600
    check_kept(load(file), kept_feed())


def test_the_manual_covers_the_manifest_which_has_no_paths(file):
    compile_built(file, Built(paddle.gather, [floats(3), np.array([0])]))
    whole, keys = file.read_bytes(), set()
    json.loads(whole[64 : 64 + int.from_bytes(whole[24:32], "little")], object_hook=keys.update)
    manual = (ROOT / "docs/artifacts.md").read_text()
    assert "message" in keys and not [key for key in keys if f"`{key}`" not in manual]
    assert b".py" not in whole and bytes(ROOT) not in whole


def test_the_manual_runs(saved):
    manual = (ROOT / "docs/artifacts.md").read_text()
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(block, {})
    assert load("net.oar")(x=saved[0])[0].shape == (5, 3)


# The commands


@pytest.mark.parametrize("model", ["/net.v1", "/net.v1.json", "/net.v1.pdiparams", "", "/"])
def test_compile_finds_the_model(saved, model):
    Path("export/config.json").write_text("{}")
    assert main(["compile", f"export{model}", "-o", "new/net.oar"]) == 0
    assert_close(load("new/net.oar")(x=saved[0])[0], saved[1])


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("compile missing -o a.oar", "cannot find the model: there is no file missing.json"),
        ("compile empty -o a.oar", "the folder empty holds no saved model"),
        ("compile two -o a.oar", "two could mean two/a.json or two/b.json; name one of them"),
        ("compile two/a -o a.oar", "cannot read two/a.pdiparams: No such file"),
        ("compile export -o a.oar --target z80", "there is no target 'z80'"),
        ("compile export -o two", "cannot write 'two': it is a folder"),
        ("compile export -o two/a.json/a.oar", "cannot write two/a.json/a.oar"),
        (
            "compile export -o export/net.v1.json",
            "cannot write export/net.v1.json: it is a file of",
        ),
        ("inspect missing.oar", "cannot read missing.oar: No such file"),
        ("inspect text.oar", "cannot read text.oar: it is not an Oarlock artifact"),
    ],
)
def test_commands_fail_with_one_line(saved, capsys, command, complaint):
    Path("empty").mkdir()
    Path("two").mkdir()
    for name in ("two/a.json", "two/b.json", "text.oar"):
        Path(name).write_bytes(Path("export/net.v1.json").read_bytes())
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"oarlock {command.split()[0]}: {complaint}")
    assert not Path("a.oar").exists()


def test_the_help_and_the_manual_list_every_target(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        main(["compile", "--help"])
    assert set(TARGETS) <= set(re.findall(r"[\w-]+", capsys.readouterr().out))
    assert all(f"| `{name}`" in (ROOT / "docs/artifacts.md").read_text() for name in TARGETS)


def test_inspect_describes_a_file_for_another_machine(saved, capsys):
    assert main(["compile", "export", "-o", "net.oar", "--target", f"{FOREIGN},{FOREIGN}"]) == 0
    assert main(["inspect", "net.oar"]) == 0
    text = capsys.readouterr().out
    assert text.count(f"target {FOREIGN}: needs ") == 1
    for part in ("'x': float32[-1, 4]", "weights: 2, 60 B", "results: [n0, 3]", "kernels: 2,"):
        assert part in text


def test_names_stay_text(program, file, capsys):
    name = '图\n\x1b[2J{x}"\udc80'
    x = data(name, [-1], "float32")
    paddle.compile_artifact(file, x, -x)
    assert load(file)(**{name: [1]})[0].tolist() == [-1]
    assert main(["inspect", str(file)]) == 0
    text = capsys.readouterr().out
    assert repr(name) in text and "\x1b" not in text
