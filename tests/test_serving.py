"""A predictor's start, threads and memory; the paths of models; `predict`, `bench`, `inspect`."""

import os
import pty
import re
import runpy
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, compiles
from hypothesis import given
from hypothesis import strategies as st

import oarlock as paddle
from oarlock import inference, nn, static
from oarlock._cli.main import main
from oarlock.compiler import progress
from oarlock.runtime import artifact, buffers, threads

ROOT = Path(__file__).parent.parent
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


class Pyramid(nn.Layer):
    """Like a text detector, it adds a coarse image to a fine one, and so needs even sizes."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(1, 4, 1, weight_attr=nn.initializer.Constant(2.0))
        self.pool, self.up = nn.MaxPool2D(2), nn.Upsample(scale_factor=2)

    def forward(self, x):
        return self.up(self.pool(self.conv(x))) + x


def expected(x):
    n, _, height, width = x.shape
    coarse = 2 * x.reshape(n, 1, height // 2, 2, width // 2, 2).max((3, 5))
    return (coarse.repeat(2, 2).repeat(2, 3) + x).repeat(4, 1)


def image(height=6, width=8):
    return np.random.default_rng(height).random((1, 1, height, width), "float32")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    paddle.jit.save(Pyramid(), folder / "net.v1", [static.InputSpec([-1, 1, -1, -1], name="x")])
    predict(predictor_for(folder), image())
    return folder


@pytest.fixture
def folder(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(original, "我的 model [1]"))


def predictor_for(*model, threads=None):
    config = inference.Config(*model)
    config.set_cpu_math_library_num_threads(threads)
    return inference.create_predictor(config)


def predict(predictor, x):
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def python(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


# Starting


SERVER = """
import os, sys, numpy as np
from oarlock import inference

def predictor_with(threads):
    config = inference.Config(sys.argv[1])
    config.set_cpu_math_library_num_threads(threads)
    config.disable_glog_info()
    return inference.create_predictor(config)

def run(predictor, width):
    predictor.get_input_handle("x").copy_from_cpu(np.ones((1, 1, 512, width), "float32"))
    predictor.run()
    assert (predictor.get_output_handle("fetch_name_0").copy_to_cpu() == 3).all()

def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
"""


def test_a_warm_start_reads_no_graph_and_prints_nothing(original):
    slow = {"xdsl", "oarlock._formats.reading"}
    code = f"run(predictor_with(0), 8); print(*{slow} & {{*sys.modules}})"
    assert python(SERVER + code, original) == []


def test_new_weights_need_no_compile_and_a_new_program_is_noticed(folder):
    net, spec = Pyramid(), [static.InputSpec([-1, 1, -1, -1])]
    old = predictor_for(folder)
    weights = (folder / "net.v1.pdiparams").read_bytes()
    two, four = np.float32(2).tobytes(), np.float32(4).tobytes()
    (folder / "net.v1.pdiparams").write_bytes(weights.replace(two, four))
    with compiles() as count:
        assert_close(predict(predictor_for(folder), image()), 2 * expected(image()) - image())
    assert count() == 0
    paddle.jit.save(nn.Sequential(net.up), folder / "net.v1", spec)
    assert predict(predictor_for(folder), image(2, 2)).shape == (1, 1, 4, 4)
    assert_close(predict(old, image()), expected(image()))


def test_a_cached_outline_keeps_constants_and_explains_failures(program, tmp_path):
    index = static.data("index", [-1], "int64")
    table = paddle.to_tensor(np.array([np.nan, -0.0, 7.0], "float32"))
    static.save_inference_model(tmp_path / "new/m", index, table.gather(index), static.Executor())
    for predictor in (predictor_for(tmp_path / "new") for _ in range(2)):
        assert str(predict(predictor, np.array([2, 1, 0])).tolist()) == "[7.0, -0.0, nan]"
        with pytest.raises(ValueError, match=r"test_serving.py.*'index' of shape \[1\].*of range"):
            predict(predictor, np.array([3]))
        with pytest.raises(RuntimeError, match="has no data yet"):
            predictor.get_output_handle("fetch_name_0").copy_to_cpu()


def test_a_size_that_does_not_fit_is_blamed_on_the_input(folder):
    predictor = predictor_for(folder)
    shutil.rmtree(folder)
    complaint = r"py:\d+: run: .*'x' of shape \[1, 1, 7, 8\].*\[1, 4, 6, 8\] with \[1, 1, 7, 8\]"
    with pytest.raises(ValueError, match=f"test_serving.{complaint}"):
        predict(predictor, image(7))
    assert_close(predict(predictor, image()), expected(image()))


def test_a_long_compile_shows_a_line_only_on_a_terminal(monkeypatch, capfd):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    screen, terminal = pty.openpty()
    with monkeypatch.context() as patch:
        patch.setattr(progress, "_STDERR", terminal)
        with pytest.raises(KeyError), progress.shown(), progress.shown():
            first = os.read(screen, 62)
            raise KeyError
    os.close(terminal)
    assert re.match(rb"\roarlock: compiling, \d+ s: reading", first)
    assert os.read(screen, 1 << 12).endswith(b"\r" + b" " * 60 + b"\r")
    os.close(screen)
    before = threading.active_count()
    with progress.shown():
        assert threading.active_count() == before
    assert capfd.readouterr() == ("", "")


# Threads and memory


def test_memory_is_flat_over_sizes_and_is_given_back(original):
    code = """
predictor = predictor_with(0)
run(predictor, 8), run(predictor, 2048), run(predictor, 2046)
first = megabytes()
for width in range(2044, 600, -26):
    run(predictor, width)
last = megabytes()
run(predictor, 2048), run(predictor, 8)
held, freed = megabytes(), predictor.try_shrink_memory() >> 20
print(last - first, freed, held - megabytes())
run(predictor, 2048)
"""
    # Otherwise malloc keeps the freed arrays of the test itself.
    grown, freed, returned = map(
        int, python(SERVER + code, original, MALLOC_MMAP_THRESHOLD_="99999")
    )
    assert grown <= 1 and freed >= 20 and returned >= 18


def test_weights_that_are_packed_leave_memory(tmp_path, rng, monkeypatch):
    def resident(file):
        entry = f"{buffers.address(np.frombuffer(file, 'uint8')):x}-"
        return int(
            re.search(rf"(?sm)^{entry}.*?^Rss: *(\d+)", Path("/proc/self/smaps").read_text())[1]
        )

    layer, x = nn.Linear(1500, 1501), rng.random((64, 1500), "float32")
    paddle.jit.save(layer, tmp_path / "m", [static.InputSpec(x.shape, name="x")])
    assert main(["compile", str(tmp_path), "-o", str(tmp_path / "m.oar")]) == 0
    predictor, compiled = predictor_for(tmp_path), paddle.runtime.load(tmp_path / "m.oar")
    with monkeypatch.context() as patch:
        patch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / "m.oar/unwritable"))
        in_memory = predictor_for(tmp_path)
    (tmp_path / "m.pdiparams").write_bytes(b"")
    for _ in range(2):
        for result in (predict(predictor, x), predict(in_memory, x), *compiled(x=x)):
            assert_close(result, x @ layer.weight.numpy(), 1e-4)
    for session in (*predictor._runner._sessions.values(), compiled._session):
        assert resident(session._file) < 4096  # KiB, of 8795


def test_a_spare_block_serves_smaller_sizes_but_never_two_arrays():
    spare, byte = buffers.Spare(), np.dtype("uint8")
    first = spare.empty((1 << 20,), byte)
    place, view = buffers.address(first), first[5:]
    del first
    assert buffers.address(other := spare.empty((1 << 17,), byte)) != place
    del view
    assert buffers.address(spare.empty((1 << 18,), byte)) == place
    assert spare.release() == 1 << 20 and other.size
    with pytest.raises(MemoryError, match="cannot allocate"):
        spare.empty((1 << 61,), byte)


def test_results_outlive_later_runs_and_shrinking(original):
    predictor, images = predictor_for(original), [image(size, 256) for size in (256, 128, 512)]
    results = [predictor.run([paddle.to_tensor(x)])[0] for x in images]
    predict(predictor, images[0])
    predictor.try_shrink_memory()
    for result, x in zip(results, images, strict=True):
        assert_close(result.numpy(), expected(x))
    predictor.run()
    assert_close(predictor.get_output_handle("fetch_name_0").copy_to_cpu(), expected(images[0]))


def test_the_thread_count_chooses_the_workers(original):
    code = """
def new_workers(predictor):
    before = len(os.listdir("/proc/self/task"))
    run(predictor, 512)
    (session,) = predictor._runner._sessions.values()
    print(session._bindings[(1, 1, 512, 512),].pool.threads, end=":")
    print(len(os.listdir("/proc/self/task")) - before)

three = predictor_with(3)
for predictor in (*map(predictor_with, (-1, 99, 1)), three, three.clone(), three.clone()):
    new_workers(predictor)
if not os.fork():
    run(three, 512), os._exit(0)
print(os.wait()[1])
"""
    found = python(SERVER + code, original, OARLOCK_NUM_THREADS="6", PYTHONWARNINGS="ignore")
    assert found == ["6:5", "6:0", "1:0", "3:2", "3:2", "3:0", "0"]


@pytest.mark.parametrize("count", [None, 1])
def test_a_pool_serves_many_threads_and_sizes_at_once(original, count):
    config = inference.Config(original)
    config.set_cpu_math_library_num_threads(count)
    pool = inference.PredictorPool(config, 3)

    def serve(number):
        predictor = pool.retrieve(number) if number < 3 else pool.retrieve(0).clone()
        for turn in range(30):
            x = image(64 + 2 * number, 256 + 8 * turn)
            assert np.array_equal(predict(predictor, x), expected(x))
            if turn % 7 == number:
                predictor.try_shrink_memory()

    with compiles() as compiled, ThreadPoolExecutor(5) as workers:
        list(workers.map(serve, range(5)))
    assert compiled() == 0
    with pytest.raises(ValueError, match="no predictor 3 in a pool of 3"):
        pool.retrieve(3)
    with pytest.raises(ValueError, match="must be at least 1"):
        inference.PredictorPool(config, 0)


def _sums(formulas):
    applied = st.tuples(
        st.sampled_from(["floordiv", "max", "min", "broadcast"]), formulas, formulas
    )
    factors = st.lists(st.sampled_from(["n0", "n1"]) | applied.map(list), max_size=2)
    terms = st.builds(lambda number, rest: [number, *rest], st.integers(-3, 3), factors)
    return st.lists(terms, min_size=1, max_size=3)


@given(st.lists(st.recursive(st.integers(-2, 5) | st.just("n0"), _sums, max_leaves=4), max_size=3))
def test_formulas_together_give_what_they_do_alone(formulas):
    symbols = {"n0": 7, "n1": 1}
    alone = [artifact.evaluate(formula, symbols) for formula in formulas]
    assert artifact.Formulas(formulas)(symbols) == alone


# Paths


@pytest.mark.parametrize("end", ["", "/", "/net.v1", "/net.v1.json", "/net.v1.pdiparams"])
def test_every_loader_takes_every_form_of_path(folder, end, monkeypatch):
    (folder / "config.json").write_text("{}")
    (folder / "._net.v1.json").write_bytes(b"\0\5\26\7")
    (folder / "._net.v1.pdiparams").write_bytes(b"\0\5\26\7")
    monkeypatch.setenv("HOME", os.getcwd())
    for path in (f"{folder}{end}", Path(f"{folder}{end}"), f"~/{folder}{end}"):
        assert_close(predict(predictor_for(path), image()), expected(image()))
        assert [x.shape for x in paddle.jit.load(path).parameters()] == [[4], [4, 1, 1, 1]]
        with static.scope_guard(static.Scope()):
            assert static.load_inference_model(path, static.Executor())[1] == ["x"]


def test_other_ways_to_give_a_config_its_model(folder):
    program, params = folder / "net.v1.json", folder / "net.v1.pdiparams"
    in_memory, contents = inference.Config(), [program.read_bytes(), params.read_bytes()]
    in_memory.set_model_buffer(contents[0], len(contents[0]), contents[1] + b"?", len(contents[1]))
    assert in_memory.model_from_memory()
    shutil.copy(params, "weights")
    for model in [(in_memory,), (folder, "net.v1"), (params, program), (program, "weights")]:
        assert_close(predict(predictor_for(*model), image()), expected(image()))
    in_memory.set_model_buffer(contents[0], len(contents[0]), contents[1], 30)
    with pytest.raises(ValueError, match="the parameters' buffer: it is cut short"):
        inference.create_predictor(in_memory)


def test_a_prefix_goes_before_a_folder_and_a_program_before_other_json(folder):
    (folder / "net.v1").mkdir()
    assert predictor_for(folder / "net.v1").get_input_names() == ["x"]
    (folder / "net.v1.json").rename(folder / "net.v1.pdmodel")
    (folder / "net.v1.json").write_text("{}")
    for path in (folder, folder / "net.v1"):
        assert predictor_for(path).get_input_names() == ["x"]


@pytest.mark.parametrize(
    ("changes", "path", "cause"),
    [
        ({}, "m/other", "there is no file m/other.json or m/other.pdmodel"),
        ({}, "m/net.v1.pdmodel", "no file m/net.v1.pdmodel, but there is m/net.v1.json"),
        ({}, "elsewhere/", "there is no folder elsewhere/"),
        ({}, ".", r"holds no saved model; did you mean m\?"),
        ({"b.pdmodel": b"\n"}, "m", "m could mean m/b.pdmodel or m/net.v1.json"),
        ({"net.v1.json": None}, "m", "holds no saved model: there is no file m/net.v1.json"),
        ({"net.v1.json": None}, "m/net.v1.pdiparams", "there is no file m/net.v1.json"),
        ({"net.v1.pdiparams": None}, "m", "cannot read m/net.v1.pdiparams: No such file"),
        ({"net.v1.pdiparams": b""}, "m", "m/net.v1.pdiparams: it is cut short"),
        ({"net.v1.json": b'{"ba'}, "m", "m/net.v1.json: it is cut short"),
        ({"net.v1.json": LFS_POINTER}, "m", "m/net.v1.json: it is a Git LFS pointer"),
        ({"net.v1.pdiparams": LFS_POINTER}, "m", "m/net.v1.pdiparams: it is a Git LFS pointer"),
        ({"best.pdparams": b""}, "m/best", "m/best.pdparams is a checkpoint"),
        ({"best.pdparams": b""}, "m/best.pdparams", "m/best.pdparams is a checkpoint"),
    ],
)
def test_every_loader_names_what_is_wrong_with_a_path(folder, capsys, changes, path, cause):
    folder = folder.rename("m")
    for name, contents in changes.items():
        (folder / name).unlink() if contents is None else (folder / name).write_bytes(contents)
    executor = static.Executor()
    for load in (
        predictor_for,
        paddle.jit.load,
        lambda x: static.load_inference_model(x, executor),
    ):
        with pytest.raises(ValueError, match=f"test_serving.py.*{cause}"):
            load(path)
    for command, *rest in (["inspect"], ["bench"], ["predict", "-oo.npz"], ["compile", "-oo.oar"]):
        assert main([command, path, *rest]) == 1
        assert re.fullmatch(rf"oarlock {command}: [^(]*{cause}.*\n", capsys.readouterr().err)


# Commands, the example and the guide


def test_predict_bench_and_inspect_take_a_model_or_its_artifact(folder, capsys):
    np.save("a=b.npy", np.asfortranarray(image().astype(">f4")))
    assert main(["compile", str(folder), "-o", "net.oar"]) == 0
    for model in (str(folder), "net.oar"):
        for words in (["x=a=b.npy", "-o", "new/out.npz"], ["-o", "new/out.npz", "a=b.npy"]):
            assert main(["predict", model, *words]) == 0
            assert capsys.readouterr().out == "'fetch_name_0': float32[1, 4, 6, 8]\n"
            with np.load("new/out.npz") as results:
                assert_close(results["fetch_name_0"], expected(image()))
            shutil.rmtree("new")
        assert main(["bench", model, "x=2,1,4,6", "--runs", "3"]) == 0
        report = capsys.readouterr().out
        assert "'x': float32[2, 1, 4, 6]" in report and "the median of 3" in report
        assert f"threads: {threads.thread_count()}" in report
        assert main(["inspect", model]) == 0
        assert "'x': float32[-1, 1, -1, -1]\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("predict -o out.npz", "the feed 'x' is missing"),
        ("predict y=x.npy -o out.npz", r"there is no feed 'y'; the feeds are \['x'\]"),
        ("predict x.npy x=x.npy -o out.npz", "the feed 'x' is given twice"),
        ("predict x=none.npy -o out.npz", "cannot read none.npy: No such file"),
        ("predict x=cut.npy -o out.npz", "cut.npy is not a whole .npy file"),
        ("predict x=objects.npy -o out.npz", "objects.npy is not a whole .npy file of numbers"),
        ("predict x=doubles.npy -o out.npz", "the feed 'x' must be float32.*float64"),
        ("predict x=x.npy -o x.npy", "cannot write x.npy: it is a file of the model, or an input"),
        ("predict x=x.npy -o x.npy/out.npz", "cannot write x.npy/out.npz"),
        ("bench", "the feed 'x' has open sizes; give them as x=N,1,N,N"),
        ("bench x.npy --device tpu", "the device 'tpu' is not"),
    ],
)
def test_a_command_that_fails_says_why_and_keeps_the_old_output(folder, capsys, words, complaint):
    for name, array in {"x": image(), "doubles": np.ones(3), "objects": np.array([{}])}.items():
        np.save(name, array)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    Path("out.npz").write_text("old")
    command, *rest = words.split()
    assert main([command, str(folder), *rest]) == 1
    assert re.fullmatch(f"oarlock {command}: {complaint}.*\n", capsys.readouterr().err)
    assert Path("out.npz").read_text() == "old"


def test_the_example_serves_a_folder(folder, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", paddle)
    np.save("x.npy", image())
    for requests, last in (([], "320, 320"), (["x.npy"], "6, 8")):
        monkeypatch.setattr(sys, "argv", ["serve_model.py", str(folder), *requests])
        runpy.run_path(ROOT / "examples/serve_model.py", run_name="__main__")
        assert f"x [1, 1, {last}] -> fetch_name_0 [1, 4, {last}]" in capsys.readouterr().out


def test_the_guide_runs_and_the_hints_that_it_lists_exist(tmp_path, monkeypatch):
    page = (ROOT / "docs/serving.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    config, table = names["config"], page.partition("| Hints for")[2].partition("\n\n")[0]
    for name in re.findall(r"`(\w+)`", table):
        getattr(config, name)()
    assert_close(predict(predictor_for(config), np.ones((2, 4), "float32")), names["result"])
